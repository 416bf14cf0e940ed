# The autoencoder with a random code (Kingma and Welling 2014). `code` is a sample in training, and the mean otherwise.
include: autoencoder.yaml
layers:
  - Input: {shape: [~, ~, num_bands]}
  - encoder:
  - Conv2D: {filters: latent, kernel_size: 3, padding: same, name: mean}
  - Conv2D:
      filters: latent
      kernel_size: 3
      padding: same
      kernel_initializer: zeros
      inputs: "down{{ depth }}_pool"
      name: log_variance
  - GaussianSample: {inputs: [mean, log_variance], name: code}
  - decoder:
