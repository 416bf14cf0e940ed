# SegNet's encoder and decoder (Badrinarayanan, Kendall and Cipolla 2017), with no connections between them. It enlarges
# by repeating pixels, and not by the pooling's indices, which Keras has no layer for.
include: blocks.yaml
params: {width: 16, depth: 3}
layers:
  - Input: {shape: [~, ~, num_bands]}
  - for:
      range: depth
      iterate:
        - pair: {filters: "{{ width * 2 ** index }}", prefix: "down{{ index + 1 }}"}
        - MaxPooling2D: {name: "down{{ index + 1 }}_pool"}
  - for_each:
      items: "{{ range(depth, 0, -1) }}"
      iterate:
        - UpSampling2D: {name: "up{{ item }}_enlarged"}
        - pair: {filters: "{{ width * 2 ** (item - 1) }}", prefix: "up{{ item }}"}
  - classifier:
