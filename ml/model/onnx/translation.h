// Turns an ONNX graph's nodes into layers, one rule for each operator. Sizes are worked out for one size of input, and
// the layers are chosen so that they also suit any other.
#pragma once

#include "config/value.h"
#include "delta/tensor/shape.h"
#include "ml/model/onnx/file.h"

namespace delta::ml::onnx {

// A value that depends on the image.
struct Flow {
  size_t layer = 0;
  int64_t channels = 0;
  Extent size;
  // As the graph sees it, with a batch of 1. A view for a group norm has three axes.
  Sizes shape;
  // It has one pixel at any size of input.
  bool is_pooled = false;
  bool is_never_negative = false;
  // Between two Transpose nodes.
  bool is_channels_last = false;
  // The layers of images that have been stacked on a new first axis, to be summed.
  std::vector<size_t> stack;

  bool is_image() const { return !is_channels_last && shape == Sizes{1, channels, size.rows, size.columns}; }
  // The same kind of value from another layer.
  Flow resized(int64_t new_channels, Extent new_size) const;
};

class Translation {
 public:
  struct Step {
    std::string kind;
    config::Value arguments;
    std::vector<size_t> inputs;
    Flow result;
    std::map<std::string, Weight> weights;
  };

  Translation(const std::string& input, int64_t bands, Extent size);

  // Errors of these continue a sentence that starts with the node.
  bool has(const std::string& name) const { return flows_.contains(name); }
  Flow flow(const NodeView& node, int index = 0) const;
  Flow image(const NodeView& node, int index = 0) const;
  void define(const std::string& name, const Flow& flow) { flows_[name] = flow; }
  const Flow& at(const std::string& name) const { return flows_.at(name); }

  // The layers added next are named after this node.
  void begin(const NodeView& node);
  // `result` gives its sizes; by default they are the first input's.
  Flow add(const std::string& kind, const std::vector<Flow>& inputs, config::Value arguments = config::Value::map(),
           const std::optional<Flow>& result = {});
  Step& step(const Flow& flow) { return steps_[flow.layer]; }
  const std::vector<Step>& steps() const { return steps_; }
  std::vector<Step> take_steps() { return std::move(steps_); }

  // As the file gives it, or 1.
  int64_t batch = 1;
  // How many nodes read the values of each name, and not only its shape.
  std::map<std::string, int> readers;
  // Whether the node's input comes from a layer that nothing else reads, so that the node may change that layer.
  bool owns_input(const NodeView& node, int index) const;

 private:
  std::vector<Step> steps_;
  std::map<std::string, Flow> flows_;
  std::map<std::string, int> names_;
  std::string stem_;
};

using Rule = Flow (*)(Translation&, const NodeView&);
using Rules = std::map<std::string, Rule>;

// Each is in the file of its name.
Rules window_rules();
Rules pixel_rules();

}  // namespace delta::ml::onnx
