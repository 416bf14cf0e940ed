// Works out the nodes whose inputs are all constants, which is mostly an exporter's arithmetic on shapes.
#pragma once

#include "formats/onnx/file.h"

namespace delta::ml::onnx {

bool can_fold(const std::string& type);
Array fold(const File& file, const NodeView& node);

// Along one axis, `count` values from `first` on, `step` apart.
struct Run {
  size_t axis = 0;
  int64_t first = 0;
  int64_t count = 0;
  int64_t step = 1;
};

// The rules that images share with constants.
std::vector<Run> sliced_runs(const NodeView& node, const Sizes& shape);
Sizes reshaped(const NodeView& node, const Sizes& shape);
Sizes with_axes_changed(const NodeView& node, const Sizes& shape);  // by Squeeze, Unsqueeze or Flatten
Array shape_value(const NodeView& node, const Sizes& shape);

}  // namespace delta::ml::onnx
