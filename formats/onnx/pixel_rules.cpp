// The operators that work on all of a pixel's channels, or on all pixels: reductions, norms and dense layers.
#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/wording.h"
#include "formats/onnx/translation.h"

namespace delta::ml::onnx {
namespace {

// The layer always keeps its axes, so that a vector is an image of one pixel.
Flow pooled_globally(Translation& translation, const Flow& image, bool takes_largest) {
  Flow result = image.resized(image.channels, {1, 1});
  result.is_pooled = true;
  return translation.add(takes_largest ? "GlobalMaxPooling2D" : "GlobalAveragePooling2D", {image}, {{"keepdims", true}},
                         result);
}

Flow pool_globally(Translation& translation, const NodeView& node) {
  return pooled_globally(translation, translation.image(node), node.type() == "GlobalMaxPool");
}

Flow sum_stack(Translation& translation, const NodeView& node) {
  std::vector<Flow> inputs;
  for (const size_t layer : translation.flow(node).stack) inputs.push_back(translation.steps()[layer].result);
  if (node.integers("axes", 1, {}) != Sizes{0} || node.integer("keepdims", 1) != 0) {
    throw Error("takes a stack of images, which is only supported for their sum");
  }
  Flow result = inputs[0];
  result.axes = "nchw";
  result = result.resized(result.channels, result.size);
  return inputs.size() == 1 ? result : translation.add("Add", inputs, {}, result);
}

Flow reduce(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  if (!flow.stack.empty()) return sum_stack(translation, node);
  const std::string function = lower_case(node.type().substr(std::string("Reduce").size()));
  std::string axes;
  for (const int64_t axis : node.integers("axes", 1, {})) axes += flow.axes[flow.place(axis)];
  std::ranges::sort(axes);
  const bool is_global = (axes == "hw" || axes == "p") && (function == "mean" || function == "max");
  if (axes != "c" && !is_global) {
    throw Error("is only supported over the channels, or as a mean or maximum over rows and columns together");
  }
  Flow result = is_global ? pooled_globally(translation, flow, function == "max")
                          : pooled_over_channels(translation, flow, function);
  if (node.integer("keepdims", 1) != 0) return result;
  for (const char axis : axes) result = result.without_axis(result.axes.find(axis));
  return result;
}

Flow with_channels_second(const Translation& translation, const NodeView& node) {
  Flow flow = translation.flow(node);
  if (!flow.axes.starts_with("nc") && flow.axes != "ngm") throw Error("needs its input's channels on the second axis");
  return flow;
}

Flow normalize_batch(Translation& translation, const NodeView& node) {
  if (node.integer("training_mode", 0) != 0) {
    throw Error("was exported in training mode", "call model.eval() before exporting");
  }
  Flow result =
      translation.add("BatchNormalization", {with_channels_second(translation, node)},
                      {{"epsilon", node.number("epsilon", 1e-5)}, {"momentum", node.number("momentum", 0.9)}});
  int index = 0;
  for (const char* name : {"gamma", "beta", "moving_mean", "moving_variance"}) {
    translation.step(result).weights[name] = weight_of(node.constant(++index));
  }
  return result;
}

// PyTorch writes a group norm as an instance norm of a view that has a row for each group.
Flow normalize_groups(Translation& translation, const NodeView& node) {
  const Flow flow = with_channels_second(translation, node);
  const int64_t groups = node.integer("num_groups", flow.shape[1]);
  if (groups < 1 || flow.channels % groups != 0) throw Error("has groups that do not divide its channels");
  Flow result =
      translation.add("GroupNormalization", {flow}, {{"groups", groups}, {"epsilon", node.number("epsilon", 1e-5)}});
  int index = 0;
  for (const char* name : {"gamma", "beta"}) {
    const Array given = node.constant(++index);
    const int64_t count = std::ssize(given.values);
    if (count != groups && count != flow.channels) throw Error("has weights that do not fit its groups");
    translation.step(result).weights[name] =
        channel_weight(given.strided({count, flow.channels / count}, {1, 0}).values, flow.channels);
  }
  result.shape = flow.shape;
  return result;
}

Flow normalize_pixels(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  if (flow.axes.substr(flow.place(node.integer("axis", -1))) != "c") throw Error("is only supported over the channels");
  const std::optional<Array> shift = node.optional_constant(2);
  Flow result = translation.add("LayerNormalization", {flow},
                                {{"epsilon", node.number("epsilon", 1e-5)}, {"center", shift.has_value()}});
  translation.step(result).weights["gamma"] = channel_weight(by_channel(node.constant(1), flow), flow.channels);
  if (shift) translation.step(result).weights["beta"] = channel_weight(by_channel(*shift, flow), flow.channels);
  return result;
}

Flow multiply_matrix(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const Array matrix = node.constant(1).transposed(node.integer("transB", 0) != 0 ? Sizes{1, 0} : Sizes{0, 1});
  if (!flow.axes.ends_with('c') || node.integer("transA", 0) != 0 || node.number("alpha", 1) != 1 ||
      node.number("beta", 1) != 1) {
    throw Error("is only supported as a dense layer on the channels");
  }
  const int64_t units = matrix.shape[1];
  const std::optional<Array> bias = node.optional_constant(2);
  Flow result = translation.add("Dense", {flow}, {{"units", units}, {"use_bias", bias.has_value()}},
                                flow.resized(units, flow.size));
  translation.step(result).weights["kernel"] = weight_of(matrix);
  if (bias) translation.step(result).weights["bias"] = channel_weight(by_channel(*bias, result), units);
  return result;
}

}  // namespace

Flow pooled_over_channels(Translation& translation, const Flow& flow, const std::string& function) {
  return translation.add("ChannelPooling", {flow}, {{"function", function}}, flow.resized(1, flow.size));
}

Rules pixel_rules() {
  return {{pool_globally, {"GlobalAveragePool", "GlobalMaxPool"}},
          {reduce, {"ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum"}},
          {normalize_batch, {"BatchNormalization"}},
          {normalize_groups, {"InstanceNormalization", "GroupNormalization"}},
          {normalize_pixels, {"LayerNormalization"}},
          {multiply_matrix, {"Gemm", "MatMul"}}};
}

}  // namespace delta::ml::onnx
