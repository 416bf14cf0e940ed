# A U-Net (Ronneberger, Fischer and Brox 2015) with padded convolutions and batch norm.
include: blocks.yaml
params:
  width: 16  # filters at full resolution; they double with each halving
  depth: 3   # halvings
layers:
  - Input: {shape: [~, ~, num_bands]}
  - for:
      range: depth
      iterate:
        - pair: {filters: "{{ width * 2 ** index }}", prefix: "down{{ index + 1 }}"}
        - MaxPooling2D: {name: "down{{ index + 1 }}_pool"}
  - pair: {filters: "{{ width * 2 ** depth }}", prefix: bottom}
  - for_each:
      items: "{{ range(depth, 0, -1) }}"
      iterate:
        - UpSampling2D: {name: "up{{ item }}_enlarged"}
        - Concatenate: {inputs: ["down{{ item }}", "up{{ item }}_enlarged"], name: "up{{ item }}_joined"}
        - pair: {filters: "{{ width * 2 ** (item - 1) }}", prefix: "up{{ item }}"}
  - classifier:
