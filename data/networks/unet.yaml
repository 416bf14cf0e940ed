# A U-Net (Ronneberger, Fischer and Brox 2015) with padded convolutions and batch norm.
include: blocks.yaml
params:
  width: 16        # filters at the finest resolution; they double with each halving
  max_width: 4096  # up to this many
  depth: 3         # halvings
  stride: 1        # pixels between the cells of the finest resolution; the scores are interpolated between them
  kernel: 3        # the side of the filters
layers:
  - Input: {shape: [~, ~, num_bands]}
  - for:
      range: depth
      iterate:
        - level:
            filters: "{{ min(width * 2 ** index, max_width) }}"
            prefix: "down{{ index + 1 }}"
            step: "{{ stride if index == 0 else 1 }}"
        - MaxPooling2D: {name: "down{{ index + 1 }}_pool"}
  - level: {filters: "{{ min(width * 2 ** depth, max_width) }}", prefix: bottom, step: "{{ stride if depth == 0 else 1 }}"}
  - for_each:
      items: "{{ range(depth, 0, -1) }}"
      iterate:
        - UpSampling2D: {name: "up{{ item }}_enlarged"}
        - Concatenate: {inputs: ["down{{ item }}", "up{{ item }}_enlarged"], name: "up{{ item }}_joined"}
        - level: {filters: "{{ min(width * 2 ** (item - 1), max_width) }}", prefix: "up{{ item }}", step: 1}
  - Conv2D: {filters: num_classes, kernel_size: 1, name: head}
  - if:
      condition: "{{ stride > 1 }}"
      then: [UpSampling2D: {size: stride, interpolation: bilinear, name: scores}]
  - Softmax:
templates:
  level:  # the first filter grows with its step, so that it stays centred on its cell
    - unit: {n: 1, size: "{{ step + kernel - 1 }}", stride: "{{ step }}", name: "{{ prefix }}_relu1"}
    - unit: {n: 2, size: "{{ kernel }}", stride: 1, name: "{{ prefix }}"}
