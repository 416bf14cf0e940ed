# Every kind of layer and activation, in the short spellings that a config allows and Keras's files do not. It ends in
# logits, and has a branch that leads nowhere and names that TensorFlow would refuse.
layers:
  - Input: {shape: [8, 8, num_bands]}
  - Rescaling: {scale: 0.5, offset: 0.1}
  - Normalization: {mean: 0.1, variance: [2, 3, 4]}
  - GaussianNoise: {stddev: 0.1, name: "_odd name"}
  - ZeroPadding2D: {padding: [1, [0, 2]]}
  - Conv2D: {filters: 8, kernel_size: 3, activation: mish, kernel_initializer: HeNormal, kernel_regularizer: l2, name: a}
  - Conv2D: {filters: 2, kernel_size: 1, name: unused}
  - Conv2D: {filters: 8, kernel_size: 3, padding: SAME, groups: 2, activation: relu6, inputs: a, name: b}
  - DepthwiseConv2D: {kernel_size: 3, padding: same, activation: leaky_relu, inputs: a, name: b/c}
  - SeparableConv2D:
      {filters: 8, kernel_size: 3, padding: same, depth_multiplier: 2, activation: silu, inputs: a, name: d,
       bias_initializer: {constant: {value: 0.1}}, pointwise_regularizer: {l1_l2: {l1: 0.001}}}
  - Subtract: {inputs: [b, b/c], name: e}
  - Multiply: {inputs: [e, d], name: f}
  - Maximum: {inputs: [f, a], name: g}
  - Minimum: {inputs: [g, b], name: h}
  - Average: {inputs: [h, d, g]}
  - BatchNormalization: {trainable: false}
  - PReLU: {shared_axes: [1, 2], alpha_initializer: random_uniform}
  - LayerNormalization:
  - LeakyReLU:
  - GroupNormalization: {groups: 2, axis: [3]}
  - ELU: {name: fine}
  - AvgPool2D:
  - SpatialDropout2D: {rate: 0.1, training: false}
  - Conv2DTranspose: {filters: 8, kernel_size: 3, strides: 2, activation: gelu}
  - Cropping2D: {cropping: [[0, 1], [1, 0]]}
  - MaxPool2D:
  - UpSampling2D: {interpolation: bilinear}
  - Resizing: {height: 6, width: 6}
  - ReflectionPadding2D: {padding: 1}
  - Dropout: {rate: 0.1, noise_shape: [None, 1, 1, ~], name: coarse}
  - RepeatedGlobalAveragePooling2D: {name: context}
  - GlobalMaxPool2D: {inputs: fine}
  - Dense: {units: 8, activation: Selu, kernel_initializer: orthogonal, name: peaks}
  - GlobalAveragePooling2D: {inputs: fine, keepdims: true, name: means}
  - Add: {inputs: [coarse, peaks, means], name: sum}
  - Concatenate: {inputs: [sum, context], axis: [3]}
  - ReLU: {max_value: 3, negative_slope: 0.1}
  - Flatten:
  - Reshape: {target_shape: -1}
  - Reshape: {target_shape: [8, 8, -1]}
  - Activation: {activation: softsign}
  - Dense: {units: num_classes}
