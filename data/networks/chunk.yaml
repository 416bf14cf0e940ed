# Classifies the middle of a small square from the whole square, for sparse labels and little data.
include: blocks.yaml
params:
  width: 16
  chunk: 16  # the square's side
  middle: 4  # the side of its middle
layers:
  - Input: {shape: [chunk, chunk, num_bands]}
  - unit: {filters: width, prefix: fine}
  - MaxPooling2D:
  - unit: {filters: "{{ 2 * width }}", prefix: coarse}
  - MaxPooling2D:
  - Flatten:
  - Dense: {units: "{{ 8 * width }}", activation: relu, name: hidden}
  - Dropout: {rate: 0.2}
  - Dense: {units: "{{ middle * middle * num_classes }}", name: head}
  - Reshape: {target_shape: [middle, middle, num_classes]}
  - Softmax:
