# A U-Net (Ronneberger, Fischer and Brox 2015) with padded convolutions and batch norm, which halves its input three
# times. Batch norm's momentum is 0.9, since at Keras's 0.99 the stored statistics lag behind a short run.
params:
  width: 16  # filters at full resolution; they double with each halving
layers:
  - Input: {shape: [~, ~, num_bands]}

  - Conv2D: {filters: width, kernel_size: 3, padding: same, use_bias: false, name: down1_conv1}
  - BatchNormalization: {momentum: 0.9, name: down1_norm1}
  - ReLU:
  - Conv2D: {filters: width, kernel_size: 3, padding: same, use_bias: false, name: down1_conv2}
  - BatchNormalization: {momentum: 0.9, name: down1_norm2}
  - ReLU: {name: down1}
  - MaxPooling2D:

  - Conv2D: {filters: "{{ 2 * width }}", kernel_size: 3, padding: same, use_bias: false, name: down2_conv1}
  - BatchNormalization: {momentum: 0.9, name: down2_norm1}
  - ReLU:
  - Conv2D: {filters: "{{ 2 * width }}", kernel_size: 3, padding: same, use_bias: false, name: down2_conv2}
  - BatchNormalization: {momentum: 0.9, name: down2_norm2}
  - ReLU: {name: down2}
  - MaxPooling2D:

  - Conv2D: {filters: "{{ 4 * width }}", kernel_size: 3, padding: same, use_bias: false, name: down3_conv1}
  - BatchNormalization: {momentum: 0.9, name: down3_norm1}
  - ReLU:
  - Conv2D: {filters: "{{ 4 * width }}", kernel_size: 3, padding: same, use_bias: false, name: down3_conv2}
  - BatchNormalization: {momentum: 0.9, name: down3_norm2}
  - ReLU: {name: down3}
  - MaxPooling2D:

  - Conv2D: {filters: "{{ 8 * width }}", kernel_size: 3, padding: same, use_bias: false, name: bottom_conv1}
  - BatchNormalization: {momentum: 0.9, name: bottom_norm1}
  - ReLU:
  - Conv2D: {filters: "{{ 8 * width }}", kernel_size: 3, padding: same, use_bias: false, name: bottom_conv2}
  - BatchNormalization: {momentum: 0.9, name: bottom_norm2}
  - ReLU: {name: bottom}

  - UpSampling2D: {name: up3_enlarged}
  - Concatenate: {inputs: [down3, up3_enlarged]}
  - Conv2D: {filters: "{{ 4 * width }}", kernel_size: 3, padding: same, use_bias: false, name: up3_conv1}
  - BatchNormalization: {momentum: 0.9, name: up3_norm1}
  - ReLU:
  - Conv2D: {filters: "{{ 4 * width }}", kernel_size: 3, padding: same, use_bias: false, name: up3_conv2}
  - BatchNormalization: {momentum: 0.9, name: up3_norm2}
  - ReLU: {name: up3}

  - UpSampling2D: {name: up2_enlarged}
  - Concatenate: {inputs: [down2, up2_enlarged]}
  - Conv2D: {filters: "{{ 2 * width }}", kernel_size: 3, padding: same, use_bias: false, name: up2_conv1}
  - BatchNormalization: {momentum: 0.9, name: up2_norm1}
  - ReLU:
  - Conv2D: {filters: "{{ 2 * width }}", kernel_size: 3, padding: same, use_bias: false, name: up2_conv2}
  - BatchNormalization: {momentum: 0.9, name: up2_norm2}
  - ReLU: {name: up2}

  - UpSampling2D: {name: up1_enlarged}
  - Concatenate: {inputs: [down1, up1_enlarged]}
  - Conv2D: {filters: width, kernel_size: 3, padding: same, use_bias: false, name: up1_conv1}
  - BatchNormalization: {momentum: 0.9, name: up1_norm1}
  - ReLU:
  - Conv2D: {filters: width, kernel_size: 3, padding: same, use_bias: false, name: up1_conv2}
  - BatchNormalization: {momentum: 0.9, name: up1_norm2}
  - ReLU: {name: up1}

  - Conv2D: {filters: num_classes, kernel_size: 1, name: head}
  - Softmax:
