# A convolutional autoencoder. To reuse it, give Pretrained the encoding_layer `code`; down1, down2 and so on are the
# encoder's outputs at each resolution.
include: blocks.yaml
params:
  width: 16
  depth: 3
  latent: 32  # channels of the code
templates:
  encoder:
    - for:
        range: depth
        iterate:
          - pair: {filters: "{{ width * 2 ** index }}", prefix: "down{{ index + 1 }}"}
          - MaxPooling2D: {name: "down{{ index + 1 }}_pool"}
  decoder:
    - for_each:
        items: "{{ range(depth, 0, -1) }}"
        iterate:
          - UpSampling2D: {name: "up{{ item }}_enlarged"}
          - pair: {filters: "{{ width * 2 ** (item - 1) }}", prefix: "up{{ item }}"}
    - Conv2D: {filters: num_bands, kernel_size: 1, name: reconstruction}
layers:
  - Input: {shape: [~, ~, num_bands]}
  - encoder:
  - unit: {filters: latent, prefix: code, name: code}
  - decoder:
