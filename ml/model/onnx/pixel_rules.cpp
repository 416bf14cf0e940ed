// The operators that treat each pixel alike: activations, arithmetic, normalisation and dense layers.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/wording.h"
#include "ml/model/onnx/folding.h"
#include "ml/model/onnx/translation.h"
#include "ml/networks/network.h"

namespace delta::ml::onnx {
namespace {

using config::Value;
using Numbers = std::vector<double>;

Flow pass_on(Translation& translation, const NodeView& node) { return translation.flow(node); }

Flow cast(Translation& translation, const NodeView& node) {
  const int64_t type = node.integer("to", 0);
  if (type != TensorProto::FLOAT && type != TensorProto::DOUBLE && type != TensorProto::FLOAT16) {
    throw Error("turns an image into whole numbers, which is not supported");
  }
  return translation.flow(node);
}

Flow activated(Translation& translation, const Flow& flow, const std::string& function) {
  return translation.add("Activation", {flow}, Value::map({{"activation", function}}));
}

Flow activate(Translation& translation, const NodeView& node) {
  const auto is_usual = [&](const char* name, double usual) {
    return std::abs(node.number(name, usual) - usual) < 1e-4;
  };
  if (node.text("approximate", "none") != "none" || !is_usual("alpha", 1.67326) || !is_usual("gamma", 1.0507)) {
    throw Error("is only supported in its usual, exact form");
  }
  return activated(translation, translation.flow(node), node.type() == "Exp" ? "exponential" : lower_case(node.type()));
}

Flow rectified(Translation& translation, const Flow& flow, std::optional<double> most = {}) {
  Flow result = translation.add("ReLU", {flow}, most ? Value::map({{"max_value", *most}}) : Value::map());
  result.is_never_negative = true;
  return result;
}

Flow rescaled(Translation& translation, const Flow& flow, const Numbers& scale, const Numbers& offset) {
  if (scale == Numbers{1} && offset == Numbers{0}) return flow;
  return translation.add("Rescaling", {flow},
                         Value::map({{"scale", config::list_of(scale)}, {"offset", config::list_of(offset)}}));
}

Flow rectify(Translation& translation, const NodeView& node) { return rectified(translation, translation.flow(node)); }

Flow clip(Translation& translation, const NodeView& node) {
  const auto bound = [&](int index, double none) {
    const std::optional<Array> given = node.optional_constant(index);
    return given && std::isfinite(given->scalar()) ? given->scalar() : none;
  };
  const double high = bound(2, FLT_MAX);
  const double low = std::min(bound(1, -FLT_MAX), high);
  const Flow flow = translation.flow(node);
  // Values are moved by the bound that is nearest to 0 at most, since a distant one would round them away.
  const double middle = std::clamp(0.0, low, high);
  const Flow above = rectified(translation, rescaled(translation, flow, {1}, {-middle}), high - middle);
  if (low == middle) return rescaled(translation, above, {1}, {middle});
  const Flow below = rectified(translation, rescaled(translation, flow, {-1}, {middle}), middle - low);
  return rescaled(translation, translation.add("Subtract", {above, below}), {1}, {middle});
}

Flow hard_sigmoid(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const bool gates_itself = node.type() == "HardSwish";
  const double slope = gates_itself ? 1.0 / 6 : node.number("alpha", 0.2);
  const Flow gate = rectified(translation, rescaled(translation, flow, {slope}, {node.number("beta", 0.5)}), 1);
  return gates_itself ? translation.add("Multiply", {flow, gate}) : gate;
}

Flow leak(Translation& translation, const NodeView& node) {
  const bool is_elu = node.type() == "Elu";
  return translation.add(is_elu ? "ELU" : "LeakyReLU", {translation.flow(node)},
                         Value::map({{"alpha", node.number("alpha", is_elu ? 1 : 0.01)}}));
}

// One value, or one for each channel.
Numbers by_channel(const Array& array, const Flow& flow) {
  if (array.values.size() == 1) return array.values;
  Sizes shape(flow.shape.size(), 1);
  shape[1] = flow.channels;
  if (std::ssize(array.values) != flow.channels) throw Error("has a constant that differs from pixel to pixel");
  return array.broadcast(shape).values;
}

Weight channel_weight(Numbers values, int64_t channels) {
  values.resize(channels, values.at(0));
  return weight_of({{channels}, values});
}

Flow parametric_relu(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  Flow result = translation.add("PReLU", {flow}, Value::map({{"shared_axes", Value::list({1, 2})}}));
  Weight& alpha = translation.step(result).weights["alpha"] =
      channel_weight(by_channel(node.constant(1), flow), flow.channels);
  alpha.shape = {1, 1, flow.channels};
  return result;
}

Flow softmax(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const int64_t axis = node.integer("axis", node.opset() < 13 ? 1 : -1);
  const bool is_transposed = flow.is_channels_last;
  // Before opset 13 it runs over all axes from that one on.
  const bool is_over_channels = Array{flow.shape}.axis(axis) == (is_transposed ? 3 : 1) &&
                                (node.opset() >= 13 || is_transposed || flow.is_pooled);
  if (!is_over_channels) throw Error("is only supported over the channels");
  Flow result = translation.add("Softmax", {flow});
  result.is_channels_last = is_transposed;
  result.shape = flow.shape;
  return result;
}

// Before opset 13, PyTorch swaps the channels with the last axis around a softmax.
Flow transpose(Translation& translation, const NodeView& node) {
  Flow flow = translation.flow(node);
  if (node.integers("perm", {}) != Sizes{0, 3, 2, 1} || flow.shape.size() != 4) {
    throw Error("is only supported around a softmax");
  }
  std::swap(flow.shape[1], flow.shape[3]);
  flow.is_channels_last = !flow.is_channels_last;
  return flow;
}

Flow with_constant(Translation& translation, const NodeView& node) {
  const int own = node.is_constant(0) ? 1 : 0;
  const Flow flow = translation.flow(node, own);
  Numbers numbers = by_channel(node.constant(1 - own), flow);
  const bool scales = node.type() == "Mul" || node.type() == "Div";
  if (node.type() == "Div" && own == 1) throw Error("divides by an image, which is not supported");
  for (double& number : numbers) {
    if (node.type() == "Div") number = 1 / number;
    if (node.type() == "Sub" && own == 0) number = -number;
  }
  const double sign = node.type() == "Sub" && own == 1 ? -1 : 1;
  // A group norm's weights come as a product and a sum after it. As its own they can be trained.
  Translation::Step& source = translation.step(flow);
  if (source.kind != "GroupNormalization" || sign < 0 || !translation.owns_input(node, own)) {
    return scales ? rescaled(translation, flow, numbers, {0}) : rescaled(translation, flow, {sign}, numbers);
  }
  const Weight each = channel_weight(numbers, flow.channels);
  for (int64_t channel = 0; channel < flow.channels; ++channel) {
    float& beta = source.weights["beta"].values[channel];
    beta = scales ? beta * each.values[channel] : beta + each.values[channel];
    if (scales) source.weights["gamma"].values[channel] *= each.values[channel];
  }
  return flow;
}

bool is_sigmoid_of(const Translation::Step& step, const Flow& flow) {
  const Value* function = step.arguments.find("activation");
  return function != nullptr && function->text() == "sigmoid" && step.inputs[0] == flow.layer;
}

Flow combine(Translation& translation, const NodeView& node) {
  static const std::map<std::string, std::string> kinds = {{"Add", "Add"},      {"Sum", "Add"},     {"Sub", "Subtract"},
                                                           {"Mul", "Multiply"}, {"Max", "Maximum"}, {"Min", "Minimum"},
                                                           {"Mean", "Average"}};
  const bool is_arithmetic =
      node.type() == "Add" || node.type() == "Sub" || node.type() == "Mul" || node.type() == "Div";
  if (is_arithmetic && (node.is_constant(0) || node.is_constant(1))) return with_constant(translation, node);
  if (!kinds.contains(node.type())) throw Error("divides by an image, which is not supported");
  std::vector<Flow> inputs{translation.flow(node)};
  Flow result = inputs[0].resized(inputs[0].channels, inputs[0].size);
  for (int index = 1; index < node.input_count(); ++index) {
    const Flow& next = inputs.emplace_back(translation.flow(node, index));
    if (next.shape.size() != result.shape.size()) throw Error("takes inputs of different ranks");
    const bool is_pooled = result.is_pooled && next.is_pooled;
    result = result.resized(std::max(result.channels, next.channels), result.size.area() > 1 ? result.size : next.size);
    result.is_pooled = is_pooled;
  }
  if (inputs.size() == 1) return inputs[0];
  for (const int gated : {0, 1}) {
    if (node.type() == "Mul" && is_sigmoid_of(translation.step(inputs[1 - gated]), inputs[gated])) {
      return activated(translation, inputs[gated], "swish");
    }
  }
  return translation.add(kinds.at(node.type()), inputs, Value::map(), result);
}

Flow join_stacks(Translation& translation, const NodeView& node) {
  Flow joined = translation.flow(node);
  for (int index = 1; index < node.input_count(); ++index) {
    const Flow next = translation.flow(node, index);
    if (next.stack.empty() || node.integer("axis", 1) != 0)
      throw Error("mixes up an image's axes, which is not supported");
    joined.stack.insert(joined.stack.end(), next.stack.begin(), next.stack.end());
    if (std::ssize(joined.stack) > kMostLayers) throw Error("stacks too many images");
  }
  joined.shape[0] = std::ssize(joined.stack);
  return joined;
}

Flow sum_stack(Translation& translation, const NodeView& node) {
  std::vector<Flow> inputs;
  for (const size_t layer : translation.flow(node).stack) inputs.push_back(translation.steps()[layer].result);
  if (inputs.empty() || node.integers("axes", 1, {}) != Sizes{0} || node.integer("keepdims", 1) != 0) {
    throw Error("is only supported for the sum of a stack of images");
  }
  return inputs.size() == 1 ? inputs[0] : translation.add("Add", inputs);
}

Flow concatenate(Translation& translation, const NodeView& node) {
  if (!translation.flow(node).stack.empty()) return join_stacks(translation, node);
  std::vector<Flow> inputs{translation.flow(node)};
  int64_t channels = inputs[0].channels;
  if (Array{inputs[0].shape}.axis(node.integer("axis", 1)) != 1) throw Error("is only supported along the channels");
  for (int index = 1; index < node.input_count(); ++index)
    channels += inputs.emplace_back(translation.flow(node, index)).channels;
  if (inputs.size() == 1) return inputs[0];
  Flow result = inputs[0].resized(channels, inputs[0].size);
  result.is_never_negative = std::ranges::all_of(inputs, &Flow::is_never_negative);
  return translation.add("Concatenate", inputs, Value::map(), result);
}

Flow normalize_batch(Translation& translation, const NodeView& node) {
  Flow result = translation.add(
      "BatchNormalization", {translation.flow(node)},
      Value::map({{"epsilon", node.number("epsilon", 1e-5)}, {"momentum", node.number("momentum", 0.9)}}));
  int index = 0;
  for (const char* name : {"gamma", "beta", "moving_mean", "moving_variance"}) {
    translation.step(result).weights[name] = weight_of(node.constant(++index));
  }
  return result;
}

// PyTorch writes a group norm as an instance norm of a view that has a row for each group.
Flow normalize_groups(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const int64_t groups = node.integer("num_groups", flow.shape[1]);
  if (groups < 1 || flow.channels % groups != 0) throw Error("has groups that do not divide its channels");
  Flow result = translation.add("GroupNormalization", {flow},
                                Value::map({{"groups", groups}, {"epsilon", node.number("epsilon", 1e-5)}}));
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

// No layer is needed: only the graph's view of the value changes.
Flow reshape(Translation& translation, const NodeView& node) {
  Flow flow = translation.flow(node);
  if (node.type() == "Unsqueeze" && flow.is_image() && node.integers("axes", 1, {}) == Sizes{0}) {
    flow.stack = {flow.layer};
    flow.shape.insert(flow.shape.begin(), 1);
    return flow;
  }
  Sizes shape = flow.shape;
  // A file of a fixed size may name its batch.
  if (node.type() == "Reshape") shape[0] = translation.batch;
  flow.shape = node.type() == "Reshape" ? reshaped(node, shape) : with_axes_changed(node, shape);
  if (node.type() == "Reshape" && !flow.shape.empty() && flow.shape[0] == translation.batch) flow.shape[0] = 1;
  const bool is_vector = flow.is_pooled && flow.shape == Sizes{1, flow.channels};
  const bool is_grouped = flow.shape.size() == 3 && flow.shape[0] == 1 && flow.channels % flow.shape[1] == 0;
  if (!flow.is_image() && !is_vector && !is_grouped) throw Error("mixes up an image's axes, which is not supported");
  return flow;
}

Flow multiply_matrix(Translation& translation, const NodeView& node) {
  const Flow vector = translation.flow(node);
  const Array matrix = node.constant(1).transposed(node.integer("transB", 0) != 0 ? Sizes{1, 0} : Sizes{0, 1});
  if (vector.shape.size() != 2 || node.integer("transA", 0) != 0 || node.number("alpha", 1) != 1 ||
      node.number("beta", 1) != 1) {
    throw Error("is only supported as a dense layer after global pooling");
  }
  const int64_t units = matrix.shape[1];
  const std::optional<Array> bias = node.optional_constant(2);
  Flow result = translation.add("Dense", {vector}, Value::map({{"units", units}, {"use_bias", bias.has_value()}}),
                                vector.resized(units, {1, 1}));
  translation.step(result).weights["kernel"] = weight_of(matrix);
  if (bias) translation.step(result).weights["bias"] = channel_weight(by_channel(*bias, result), units);
  return result;
}

}  // namespace

Rules pixel_rules() {
  Rules rules;
  const auto add = [&](Rule rule, std::initializer_list<const char*> types) {
    for (const char* type : types) rules[type] = rule;
  };
  add(pass_on, {"Identity", "Dropout"});
  add(cast, {"Cast"});
  add(activate, {"Sigmoid", "Tanh", "Softplus", "Softsign", "Mish", "Gelu", "Selu", "Exp"});
  add(rectify, {"Relu"});
  add(clip, {"Clip"});
  add(hard_sigmoid, {"HardSigmoid", "HardSwish"});
  add(leak, {"LeakyRelu", "Elu"});
  add(parametric_relu, {"PRelu"});
  add(softmax, {"Softmax"});
  add(transpose, {"Transpose"});
  add(combine, {"Add", "Sum", "Sub", "Mul", "Div", "Max", "Min", "Mean"});
  add(concatenate, {"Concat"});
  add(sum_stack, {"ReduceSum"});
  add(normalize_batch, {"BatchNormalization"});
  add(normalize_groups, {"InstanceNormalization", "GroupNormalization"});
  add(reshape, {"Reshape", "Flatten", "Squeeze", "Unsqueeze"});
  add(multiply_matrix, {"Gemm", "MatMul"});
  return rules;
}

}  // namespace delta::ml::onnx
