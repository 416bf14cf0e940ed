# A U-Net's decoder on an EfficientNet encoder, B0 by default. The encoder pools the whole tile, so maps are blended.
include: blocks.yaml
params:
  width_coefficient: 1.0
  depth_coefficient: 1.0
  width: 16  # the decoder's filters at full resolution
layers:
  - Input: {shape: [~, ~, num_bands], name: input}
  - EfficientNet: {width_coefficient: width_coefficient, depth_coefficient: depth_coefficient, momentum: 0.9, name: encoder}
  - for_each:
      items:
        - encoder/block6a_expand_activation
        - encoder/block4a_expand_activation
        - encoder/block3a_expand_activation
        - encoder/block2a_expand_activation
        - input
      iterate:
        - UpSampling2D: {name: "up{{ 5 - index }}_enlarged"}
        - Concatenate: {inputs: ["{{ item }}", "up{{ 5 - index }}_enlarged"], name: "up{{ 5 - index }}_joined"}
        - pair: {filters: "{{ width * 2 ** (4 - index) }}", prefix: "up{{ 5 - index }}"}
  - classifier:
