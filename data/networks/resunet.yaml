# A U-Net whose blocks are residual (after Zhang, Liu and Wang 2018), which helps when it is deep.
include: blocks.yaml
params: {width: 16, depth: 4}
layers:
  - Input: {shape: [~, ~, num_bands], name: down0_pool}
  - for:
      range: depth
      iterate:
        - residual: {filters: "{{ width * 2 ** index }}", prefix: "down{{ index + 1 }}", source: "down{{ index }}_pool"}
        - MaxPooling2D: {name: "down{{ index + 1 }}_pool"}
  - residual: {filters: "{{ width * 2 ** depth }}", prefix: bottom, source: "down{{ depth }}_pool"}
  - for_each:
      items: "{{ range(depth, 0, -1) }}"
      iterate:
        - UpSampling2D: {name: "up{{ item }}_enlarged"}
        - Concatenate: {inputs: ["down{{ item }}", "up{{ item }}_enlarged"], name: "up{{ item }}_joined"}
        - residual: {filters: "{{ width * 2 ** (item - 1) }}", prefix: "up{{ item }}", source: "up{{ item }}_joined"}
  - classifier:
