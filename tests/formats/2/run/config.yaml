# 'delta train' with this file repeats the run.
general:
  cuda_graphs: true
  resolved: true
dataset:
  images:
    files: /tmp/stored-format/image.tif
    type: tiff
    nodata_value: file
    nodata_rule: all
    alpha: auto
    preprocess: [standardize]
  labels:
    files: /tmp/stored-format/labels.tif
    type: tiff
    nodata_value: file
    pair_by: auto
    unpaired: error
    encoding: auto
    unknown: error
    size_mismatch: error
  classes:
    10: smooth
    80: rough
io:
  interleave_blocks: 16
  tile_size: 16
train:
  augmentations: [random_flip_left_right, random_flip_up_down, random_quarter_turn]
  network:
    layers:
      - {Input: {shape: [~, ~, num_bands]}}
      - {Conv2D: {filters: 4, kernel_size: 3, strides: 1, dilation_rate: 1, padding: same, use_bias: false, name: down1_conv1}}
      - {BatchNormalization: {momentum: 0.9, name: down1_norm1}}
      - {ReLU: {name: down1_relu1}}
      - {Conv2D: {filters: 4, kernel_size: 3, strides: 1, dilation_rate: 1, padding: same, use_bias: false, name: down1_conv2}}
      - {BatchNormalization: {momentum: 0.9, name: down1_norm2}}
      - {ReLU: {name: down1}}
      - {MaxPooling2D: {name: down1_pool}}
      - {Conv2D: {filters: 8, kernel_size: 3, strides: 1, dilation_rate: 1, padding: same, use_bias: false, name: bottom_conv1}}
      - {BatchNormalization: {momentum: 0.9, name: bottom_norm1}}
      - {ReLU: {name: bottom_relu1}}
      - {Conv2D: {filters: 8, kernel_size: 3, strides: 1, dilation_rate: 1, padding: same, use_bias: false, name: bottom_conv2}}
      - {BatchNormalization: {momentum: 0.9, name: bottom_norm2}}
      - {ReLU: {name: bottom}}
      - {UpSampling2D: {name: up1_enlarged}}
      - {Concatenate: {inputs: [down1, up1_enlarged], name: up1_joined}}
      - {Conv2D: {filters: 4, kernel_size: 3, strides: 1, dilation_rate: 1, padding: same, use_bias: false, name: up1_conv1}}
      - {BatchNormalization: {momentum: 0.9, name: up1_norm1}}
      - {ReLU: {name: up1_relu1}}
      - {Conv2D: {filters: 4, kernel_size: 3, strides: 1, dilation_rate: 1, padding: same, use_bias: false, name: up1_conv2}}
      - {BatchNormalization: {momentum: 0.9, name: up1_norm2}}
      - {ReLU: {name: up1}}
      - {Conv2D: {filters: num_classes, kernel_size: 1, name: head}}
      - {Softmax: ~}
    adapt_bands: false
  plan: true
  seed: 0
  batch_size: 4
  tile_overlap: 0
  max_tile_offset: 16
  rare_share: 0
  loss: [cross_entropy, soft_dice]
  optimizer:
    Muon:
      weight_decay: 0.03
      learning_rate:
        CosineDecay:
          initial_learning_rate: 0.000266667
          warmup_target: 0.008
          warmup_steps: 2
  autoencoder: false
  disable_mixed_precision: false
  total_steps: 24
  keep: average
  calibrate: true
  masking:
    share: 0
    patch_size: 16
  validation:
    from_training: false
    share: 0.1
    every_steps: 12
    gap: 0
    method: balanced
    images:
      files: /tmp/stored-format/image.tif
    labels:
      files: /tmp/stored-format/labels.tif
  checkpoint:
    every_minutes: 5
    keep: 1
  log_every_steps: 25
classify:
  prob_image: true
