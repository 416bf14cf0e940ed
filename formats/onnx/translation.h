// Turns an ONNX graph's nodes into layers, one rule for each operator. Sizes are worked out for one size of input, and
// the layers are chosen so that they also suit any other.
#pragma once

#include <utility>

#include "config/value.h"
#include "delta/tensor/shape.h"
#include "formats/onnx/file.h"
#include "ml/model/output_meaning.h"

namespace delta::ml::onnx {

using Numbers = std::vector<double>;
using Arguments = std::vector<config::Member>;

// How a graph turns its scores into a map.
struct Decision {
  std::optional<Threshold> threshold;  // unset for the highest score
  bool is_rounding = false;
  int64_t value = 1;  // of a mask's marked pixels
};

// A value that depends on the image.
struct Flow {
  size_t layer = 0;
  int64_t channels = 0;
  Extent size;
  // As the graph sees it, with a batch of 1.
  Sizes shape;
  // A letter for each of those axes: n, c, h and w for the batch, channels, rows and columns, p for all pixels, and 1
  // for any other of that size. A group norm's view is "ngm", and a pixel shuffle's has k, y and x in place of c.
  std::string axes = "nchw";
  // It has one pixel at any size of input.
  bool is_pooled = false;
  bool is_never_negative = false;
  // `shape` is larger than the layer's, whose values repeat.
  bool is_expanded = false;
  // The layers of images that have been stacked on a new first axis, to be summed.
  std::vector<size_t> stack;
  // The layer then still gives the scores.
  std::optional<Decision> decision;

  bool is_image() const { return axes == "nchw"; }
  bool has_axis(char letter) const { return axes.find(letter) != std::string::npos; }
  int64_t size_of(char axis) const;
  // From ONNX's number of an axis.
  size_t place(int64_t axis) const { return Array{shape}.axis(axis); }

  // The same kind of value from another layer.
  Flow resized(int64_t new_channels, Extent new_size) const;
  Flow from_layer(size_t other) const;
  Flow without_axis(size_t axis) const;
};

class Translation {
 public:
  struct Step {
    std::string kind;
    config::Value arguments;
    std::vector<size_t> inputs;
    Flow result;
    std::map<std::string, Weight> weights;
    // The layer whose logarithm it gives.
    std::optional<size_t> logarithm_of;
  };

  Translation(const std::string& input, int64_t bands, Extent size, const std::string& axes);

  // Errors of these continue a sentence that starts with the node.
  bool has(const std::string& name) const { return flows_.contains(name); }
  Flow flow(const NodeView& node, int index = 0) const;
  Flow image(const NodeView& node, int index = 0) const;
  void define(const std::string& name, const Flow& flow) { flows_[name] = flow; }
  const Flow& at(const std::string& name) const { return flows_.at(name); }

  // The layers added next are named after this node.
  void begin(const NodeView& node);
  // `result` gives its sizes; by default they are the first input's.
  Flow add(const std::string& kind, const std::vector<Flow>& inputs, Arguments arguments = {},
           const std::optional<Flow>& result = {});
  Step& step(const Flow& flow) { return steps_[flow.layer]; }
  const std::vector<Step>& steps() const { return steps_; }
  std::vector<Step> take_steps() { return std::move(steps_); }

  // As the file gives it, or 1.
  int64_t batch = 1;
  Sizes shape_in_file(const Flow& flow) const;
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

// The first needs a map as its first output; the second takes all outputs, and gives only the network and weights.
Model import_model(File& file);
Model import_layers(File& file);

struct Rule {
  Flow (*translate)(Translation&, const NodeView&);
  std::vector<std::string> operators;
};
using Rules = std::vector<Rule>;

// Each is in the file of its name.
Rules activation_rules();
Rules arithmetic_rules();
Rules axis_rules();
Rules decision_rules();
Rules pixel_rules();
Rules resizing_rules();
Rules window_rules();

// The kind of a step that no layer can take.
inline constexpr const char* kErfStep = "Erf";

// What the rules of several files are made of. Those that would change nothing add no layer.
Flow activated(Translation& translation, const Flow& flow, const std::string& function);
Flow clipped(Translation& translation, const Flow& flow, double low, double high);
Flow rescaled(Translation& translation, const Flow& flow, const Numbers& scale, const Numbers& offset);
Flow pooled_over_channels(Translation& translation, const Flow& flow, const std::string& function);
Flow cropped(Translation& translation, const Flow& image, Extent before, Extent after);
Flow edge_padded(Translation& translation, const Flow& image, Extent before, Extent after);
// A last threshold's mask, which is the node's input `index`, after arithmetic with a constant.
Flow scaled_mask(const Translation& translation, const NodeView& node, int index);

// One value, or one for each channel.
Numbers by_channel(const Array& array, const Flow& flow);
Weight channel_weight(Numbers values, int64_t channels);
config::Value pair_value(Extent extent);

}  // namespace delta::ml::onnx
