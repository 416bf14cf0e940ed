// The operators that apply a function to each value, or a softmax to each pixel.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <optional>
#include <string>

#include "base/wording.h"
#include "formats/onnx/translation.h"

namespace delta::ml::onnx {
namespace {

using config::Value;

Flow pass_on(Translation& translation, const NodeView& node) { return translation.flow(node); }

Flow activate(Translation& translation, const NodeView& node) {
  const auto is_usual = [&](const char* name, double usual) {
    return std::abs(node.number(name, usual) - usual) < 1e-4;
  };
  if (!is_usual("alpha", node.type() == "Swish" ? 1 : 1.67326) || !is_usual("gamma", 1.0507)) {
    throw Error("is only supported with its usual constants");
  }
  const bool is_by_tanh = node.text("approximate", "none") == "tanh";
  return activated(translation, translation.flow(node), is_by_tanh ? "gelu_tanh" : lower_case(node.type()));
}

Flow exponential(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const std::optional<size_t> before = translation.step(flow).logarithm_of;
  return before ? flow.from_layer(*before) : activated(translation, flow, "exponential");
}

Flow logarithm(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  Flow result = activated(translation, flow, "log");
  translation.step(result).logarithm_of = flow.layer;
  return result;
}

// No layer computes it. The product that completes a GELU replaces this step.
Flow error_function(Translation& translation, const NodeView& node) {
  return translation.add(kErfStep, {translation.flow(node)});
}

Flow rectified(Translation& translation, const Flow& flow, std::optional<double> most = {}) {
  Flow result = translation.add("ReLU", {flow}, most ? Arguments{{"max_value", *most}} : Arguments());
  result.is_never_negative = true;
  return result;
}

Flow rectify(Translation& translation, const NodeView& node) { return rectified(translation, translation.flow(node)); }

Flow clip(Translation& translation, const NodeView& node) {
  const auto bound = [&](const char* name, int index, double none) {
    const std::optional<Array> given = node.optional_constant(index);
    return given ? given->scalar() : node.number(name, none);
  };
  return clipped(translation, translation.flow(node), bound("min", 1, -HUGE_VAL), bound("max", 2, HUGE_VAL));
}

// Keras's is 0.2 x + 0.5, from 0 to 1.
Flow hard_sigmoid(Translation& translation, const NodeView& node) {
  const Flow moved = rescaled(translation, translation.flow(node), {5 * node.number("alpha", 0.2)},
                              {5 * node.number("beta", 0.5) - 2.5});
  return activated(translation, moved, "hard_sigmoid");
}

Flow hard_swish(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  return translation.add("Multiply", {flow, rectified(translation, rescaled(translation, flow, {1.0 / 6}, {0.5}), 1)});
}

Flow leak(Translation& translation, const NodeView& node) {
  const bool is_elu = node.type() == "Elu";
  return translation.add(is_elu ? "ELU" : "LeakyReLU", {translation.flow(node)},
                         {{"alpha", node.number("alpha", is_elu ? 1 : 0.01)}});
}

Flow parametric_relu(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  Flow result = translation.add("PReLU", {flow}, {{"shared_axes", Value::list({1, 2})}});
  Weight& alpha = translation.step(result).weights["alpha"] =
      channel_weight(by_channel(node.constant(1), flow), flow.channels);
  alpha.shape = {1, 1, flow.channels};
  return result;
}

// Before opset 13 it runs over all axes from the named one on.
void check_over_channels(const Flow& flow, const NodeView& node) {
  const size_t axis = flow.place(node.integer("axis", node.opset() < 13 ? 1 : -1));
  const bool takes_more = node.opset() < 13 && std::any_of(flow.shape.begin() + static_cast<int64_t>(axis) + 1,
                                                           flow.shape.end(), [](int64_t size) { return size > 1; });
  if (flow.axes[axis] != 'c' || takes_more) throw Error("is only supported over the channels");
}

Flow softmax(Translation& translation, const NodeView& node) {
  check_over_channels(translation.flow(node), node);
  return translation.add("Softmax", {translation.flow(node)});
}

// From the highest logit down, so that nothing overflows.
Flow log_softmax(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  check_over_channels(flow, node);
  const Flow lowered = translation.add("Subtract", {flow, pooled_over_channels(translation, flow, "max")});
  const Flow total = pooled_over_channels(translation, activated(translation, lowered, "exponential"), "sum");
  const size_t probabilities = translation.add("Softmax", {flow}).layer;
  Flow result = translation.add("Subtract", {lowered, activated(translation, total, "log")});
  translation.step(result).logarithm_of = probabilities;
  return result;
}

}  // namespace

Flow activated(Translation& translation, const Flow& flow, const std::string& function) {
  return translation.add("Activation", {flow}, {{"activation", function}});
}

Flow clipped(Translation& translation, const Flow& flow, double low, double high) {
  high = std::isfinite(high) ? high : FLT_MAX;
  low = std::min(std::isfinite(low) ? low : -FLT_MAX, high);
  // Values are moved by the bound that is nearest to 0 at most, since a distant one would round them away.
  const double middle = std::clamp(0.0, low, high);
  const Flow above = rectified(translation, rescaled(translation, flow, {1}, {-middle}), high - middle);
  if (low == middle) return rescaled(translation, above, {1}, {middle});
  const Flow below = rectified(translation, rescaled(translation, flow, {-1}, {middle}), middle - low);
  return rescaled(translation, translation.add("Subtract", {above, below}), {1}, {middle});
}

Rules activation_rules() {
  return {{pass_on, {"Identity", "Dropout", "CastLike"}},
          {activate, {"Sigmoid", "Tanh", "Softplus", "Softsign", "Mish", "Gelu", "Selu", "Swish", "Sqrt"}},
          {exponential, {"Exp"}},
          {logarithm, {"Log"}},
          {error_function, {"Erf"}},
          {rectify, {"Relu"}},
          {clip, {"Clip"}},
          {hard_sigmoid, {"HardSigmoid"}},
          {hard_swish, {"HardSwish"}},
          {leak, {"LeakyRelu", "Elu"}},
          {parametric_relu, {"PRelu"}},
          {softmax, {"Softmax"}},
          {log_softmax, {"LogSoftmax"}}};
}

}  // namespace delta::ml::onnx
