// Works out the nodes whose inputs are all constants, which is mostly an exporter's arithmetic on shapes.
#pragma once

#include "ml/model/onnx/file.h"

namespace delta::ml::onnx {

bool can_fold(const std::string& type);
Array fold(const File& file, const NodeView& node);

// The rules that images share with constants.
Sizes reshaped(const NodeView& node, const Sizes& shape);
Sizes with_axes_changed(const NodeView& node, const Sizes& shape);  // by Squeeze, Unsqueeze or Flatten
Array shape_value(const NodeView& node, const Sizes& shape);

}  // namespace delta::ml::onnx
