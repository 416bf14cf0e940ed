# Small networks that Keras and delta must agree on. Each follows an input of 5 x 4 pixels and 3 bands, in a batch of
# two, and is run as in training unless its name ends in _inference.
conv: [Conv2D: {filters: 2, kernel_size: 3, padding: same, activation: tanh}]
conv_even_strided: [Conv2D: {filters: 2, kernel_size: [2, 4], strides: [2, 3], padding: same, use_bias: false}]
conv_dilated: [Conv2D: {filters: 2, kernel_size: 2, dilation_rate: [3, 2]}]
conv_grouped:
  - Conv2D: {filters: 4, kernel_size: 1}
  - Conv2D: {filters: 2, kernel_size: 2, groups: 2}
conv_group_per_channel: [Conv2D: {filters: 6, kernel_size: 3, groups: 3}]
conv_regularized:
  - Conv2D:
      filters: 2
      kernel_size: 3
      kernel_regularizer: l1_l2
      bias_regularizer: {class_name: L2, config: {l2: 0.5}}
      activity_regularizer: l1
conv_frozen: [Conv2D: {filters: 2, kernel_size: 3, trainable: false, kernel_regularizer: l2}]
transposed: [Conv2DTranspose: {filters: 1, kernel_size: 3, strides: 2, padding: same}]
transposed_valid: [Conv2DTranspose: {filters: 1, kernel_size: [3, 1], strides: 2}]
transposed_dilated: [Conv2DTranspose: {filters: 1, kernel_size: 2, dilation_rate: 2, padding: same}]
transposed_padded: [Conv2DTranspose: {filters: 1, kernel_size: 3, strides: 2, padding: same, output_padding: [0, 1]}]
depthwise: [DepthwiseConv2D: {kernel_size: 3, strides: 2, padding: same}]
depthwise_multiplied: [DepthwiseConv2D: {kernel_size: 2, dilation_rate: 2, depth_multiplier: 2}]
separable: [SeparableConv2D: {filters: 2, kernel_size: 3, padding: same, depth_multiplier: 2, pointwise_regularizer: l2}]
dense_on_pixels: [Dense: {units: 2, activation: relu}]
dense_on_rows: [Reshape: {target_shape: [-1, 6]}, Dense: {units: 2}, Softmax: {axis: 2}, Flatten: {}]
dense_on_vectors: [Flatten: {}, Dense: {units: 4}, Reshape: {target_shape: [2, 1, 2]}]
max_pooling: [MaxPooling2D: {pool_size: 3, strides: 2, padding: same}, MaxPool2D: {pool_size: [1, 2]}]
average_pooling: [AveragePooling2D: {pool_size: [2, 3], strides: 2, padding: same}, AvgPool2D: {pool_size: [2, 1]}]
global_average: [GlobalAvgPool2D: {keepdims: true}, GlobalAveragePooling2D: {}]
global_maximum: [GlobalMaxPool2D: {keepdims: true}, GlobalMaxPooling2D: {}]
repeated_average: [RepeatedGlobalAveragePooling2D: {}]
up_nearest: [UpSampling2D: {size: [1, 2]}]
up_bilinear: [Conv2D: {filters: 1, kernel_size: 2}, UpSampling2D: {size: [2, 3], interpolation: bilinear}]
resize_bilinear: [Resizing: {height: 3, width: 7}]
resize_nearest: [Resizing: {height: 7, width: 3, interpolation: nearest}]
pad_and_crop: [ZeroPadding2D: {padding: [[0, 1], [2, 0]]}, Cropping2D: {cropping: [2, [1, 2]]}]
reflection: [ReflectionPadding2D: {padding: [2, 1]}]
concatenate: [Dense: {units: 1}, Concatenate: {inputs: [1, 0]}]
concatenate_vectors: [GlobalAveragePooling2D: {}, Dense: {units: 2}, Concatenate: {inputs: [1, 2], axis: 1}]
add: [Dense: {units: 3}, Add: {inputs: [0, 1, 1]}]
subtract: [Dense: {units: 1}, Subtract: {inputs: [1, 0]}]
multiply_by_vector: [GlobalAveragePooling2D: {}, Multiply: {inputs: [0, 1]}]
average: [Dense: {units: 3}, Average: {inputs: [0, 1, 1]}]
maximum: [Dense: {units: 3}, Maximum: {inputs: [0, 1]}]
minimum: [Dense: {units: 3}, Minimum: {inputs: [0, 1]}]
batch_norm: [BatchNormalization: {momentum: 0.8, gamma_regularizer: l2}]
batch_norm_inference: [BatchNormalization: {epsilon: 0.1}]
batch_norm_frozen: [BatchNormalization: {trainable: false, center: false}]
batch_norm_told_to_infer: [BatchNormalization: {training: false, scale: false}]
batch_norm_on_rows: [Reshape: {target_shape: [20, 3]}, BatchNormalization: {momentum: 0.5}, Flatten: {}]
layer_norm: [LayerNormalization: {}]
layer_norm_of_chunk: [Cropping2D: {cropping: 1}, LayerNormalization: {axis: [1, 2, 3], center: false}]
group_norm: [Dense: {units: 4}, GroupNormalization: {groups: 2}]
normalization: [Normalization: {mean: [1, 0, -2], variance: [4, 0.25, 1]}]
normalization_inverted: [Normalization: {mean: 1, variance: 4, invert: true}]
rescaling: [Rescaling: {scale: 0.5, offset: -1}]
relu: [ReLU: {}]
relu_capped: [ReLU: {max_value: 0.5, negative_slope: 0.1, threshold: 0.2}]
relu_below_zero: [ReLU: {threshold: -0.5}]
relu_below_zero_capped: [ReLU: {threshold: -0.5, max_value: 0.5}]
leaky_relu: [LeakyReLU: {}]
elu: [ELU: {alpha: 0.5}]
prelu: [PReLU: {shared_axes: [1, 2]}]
prelu_by_row: [PReLU: {shared_axes: [2]}]
noise_inference:
  - Dropout: {rate: 0.5}
  - SpatialDropout2D: {rate: 0.5}
  - GaussianNoise: {stddev: 1}
  - GaussianSample: {inputs: [3, 0]}
activation_linear: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: linear}]
activation_relu: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: relu}]
activation_elu: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: elu}]
activation_selu: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: selu}]
activation_gelu: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: gelu}]
activation_swish: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: swish}]
activation_sigmoid: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: sigmoid}]
activation_hard_sigmoid: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: hard_sigmoid}]
activation_tanh: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: tanh}]
activation_softplus: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: softplus}]
activation_softsign: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: softsign}]
activation_exponential: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: exponential}]
activation_softmax: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: softmax}]
activation_relu6: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: relu6}]
activation_leaky_relu: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: leaky_relu}]
activation_silu: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: silu}]
activation_mish: [Cropping2D: {cropping: 1}, Rescaling: {scale: 5}, Activation: {activation: mish}]
