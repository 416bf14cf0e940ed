# DeepLabv3+ (Chen and others 2018) on a small residual encoder of stride 16. It pools the whole tile, so its maps are
# blended.
include: blocks.yaml
params:
  width: 32
  rates: [2, 4, 6]  # for tiles of about 128; the paper's 6, 12 and 18 suit tiles of 512
templates:
  separable:
    - SeparableConv2D:
        filters: "{{ 4 * width }}"
        kernel_size: 3
        dilation_rate: "{{ dilation | default(1) }}"
        padding: same
        use_bias: false
        name: "{{ prefix }}_conv"
    - BatchNormalization: {momentum: 0.9, name: "{{ prefix }}_norm"}
    - ReLU: {name: "{{ prefix }}"}
layers:
  - Input: {shape: [~, ~, num_bands]}
  - pair: {filters: width, stride: 2, prefix: stage0}
  - for_each:
      items: [1, 2, 3]
      iterate:
        - residual: {filters: "{{ width * 2 ** item }}", stride: 2, prefix: "stage{{ item }}", source: "stage{{ index }}"}

  - unit: {filters: "{{ 4 * width }}", size: 1, prefix: pyramid0, name: pyramid0}
  - for_each:
      items: rates
      iterate:
        - separable: {dilation: "{{ item }}", prefix: "pyramid{{ index + 1 }}", inputs: stage3}
        - Concatenate:
            inputs: ["pyramid{{ index }}{{ '_joined' if index > 0 }}", "pyramid{{ index + 1 }}"]
            name: "pyramid{{ index + 1 }}_joined"
  - Conv2D: {filters: "{{ 4 * width }}", kernel_size: 1, use_bias: false, name: pyramid_conv}
  # Adding the tile's means after a projection of their own equals repeating and concatenating them.
  - GlobalAveragePooling2D: {keepdims: true, inputs: stage3, name: context_mean}
  - Conv2D: {filters: "{{ 4 * width }}", kernel_size: 1, activation: relu, name: context}
  - Conv2D: {filters: "{{ 4 * width }}", kernel_size: 1, use_bias: false, name: context_conv}
  - Add: {inputs: [pyramid_conv, context_conv], name: pyramid_sum}
  - BatchNormalization: {momentum: 0.9, name: pyramid_norm}
  - ReLU: {name: pyramid}
  - UpSampling2D: {size: 4, interpolation: bilinear, name: coarse}

  - unit: {filters: "{{ width * 3 // 2 }}", size: 1, prefix: fine, inputs: stage1, name: fine}
  - Concatenate: {inputs: [coarse, fine], name: joined}
  - separable: {prefix: decoder1}
  - separable: {prefix: decoder2}
  - Conv2D: {filters: num_classes, kernel_size: 1, name: head}
  - UpSampling2D: {size: 4, interpolation: bilinear, name: enlarged}
  - Softmax:
