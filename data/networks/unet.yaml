# A U-Net (Ronneberger, Fischer and Brox 2015) with padded convolutions and batch norm. Batch norm's momentum is 0.9,
# since at Keras's 0.99 the stored statistics lag behind a short run.
params:
  width: 16  # filters at full resolution; they double with each halving
  depth: 3   # halvings
templates:
  unit:
    - Conv2D: {filters: "{{ filters }}", kernel_size: 3, padding: same, use_bias: false, name: "{{ block }}_conv{{ n }}"}
    - BatchNormalization: {momentum: 0.9, name: "{{ block }}_norm{{ n }}"}
    - ReLU:
  pair:
    - unit: {n: 1, name: "{{ block }}_relu1"}
    - unit: {n: 2, name: "{{ block }}"}
layers:
  - Input: {shape: [~, ~, num_bands]}
  - for:
      range: depth
      iterate:
        - pair: {filters: "{{ width * 2 ** index }}", block: "down{{ index + 1 }}"}
        - MaxPooling2D: {name: "down{{ index + 1 }}_pool"}
  - pair: {filters: "{{ width * 2 ** depth }}", block: bottom}
  - for_each:
      items: "{{ range(depth, 0, -1) }}"
      iterate:
        - UpSampling2D: {name: "up{{ item }}_enlarged"}
        - Concatenate: {inputs: ["down{{ item }}", "up{{ item }}_enlarged"], name: "up{{ item }}_joined"}
        - pair: {filters: "{{ width * 2 ** (item - 1) }}", block: "up{{ item }}"}
  - Conv2D: {filters: num_classes, kernel_size: 1, name: head}
  - Softmax:
