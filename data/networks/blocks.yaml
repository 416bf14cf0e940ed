# Templates that the built-in networks share. Batch norm's momentum is 0.9, since at Keras's 0.99 the stored statistics
# lag behind a short run.
templates:
  normalized:  # takes filters and prefix; size, stride and dilation are optional
    - Conv2D:
        filters: "{{ filters }}"
        kernel_size: "{{ size | default(3) }}"
        strides: "{{ stride | default(1) }}"
        dilation_rate: "{{ dilation | default(1) }}"
        padding: same
        use_bias: false
        name: "{{ prefix }}_conv{{ n | default('') }}"
    - BatchNormalization: {momentum: 0.9, name: "{{ prefix }}_norm{{ n | default('') }}"}
  unit:
    - normalized:
    - ReLU:
  pair:
    - unit: {n: 1, name: "{{ prefix }}_relu1"}
    - unit: {n: 2, stride: 1, name: "{{ prefix }}"}
  residual:  # also takes source, the layer above
    - unit: {n: 1, name: "{{ prefix }}_relu1"}
    - normalized: {n: 2, stride: 1}
    - normalized: {n: 0, size: 1, inputs: "{{ source }}"}
    - Add: {inputs: ["{{ prefix }}_norm2", "{{ prefix }}_norm0"], name: "{{ prefix }}_sum"}
    - ReLU: {name: "{{ prefix }}"}
  classifier:
    - Conv2D: {filters: num_classes, kernel_size: 1, name: head}
    - Softmax:
