// Arithmetic on images, and between an image and a constant.
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "formats/onnx/translation.h"

namespace delta::ml::onnx {
namespace {

using config::Value;

// A group norm's weights come as a product and a sum after it. As its own they can be trained.
void join_group_norm(Translation::Step& norm, const Numbers& numbers, bool scales) {
  const Weight each = channel_weight(numbers, norm.result.channels);
  for (int64_t channel = 0; channel < norm.result.channels; ++channel) {
    float& beta = norm.weights["beta"].values[channel];
    beta = scales ? beta * each.values[channel] : beta + each.values[channel];
    if (scales) norm.weights["gamma"].values[channel] *= each.values[channel];
  }
}

Flow filled(Translation& translation, const Flow& like, const Numbers& numbers) {
  return rescaled(translation, like, {0}, numbers);
}

Flow bounded(Translation& translation, const Flow& flow, const Numbers& bounds, bool from_below) {
  if (bounds.size() > 1)
    return translation.add(from_below ? "Maximum" : "Minimum", {flow, filled(translation, flow, bounds)});
  return clipped(translation, flow, from_below ? bounds[0] : -HUGE_VAL, from_below ? HUGE_VAL : bounds[0]);
}

Flow with_constant(Translation& translation, const NodeView& node) {
  const std::string& type = node.type();
  const int own = node.is_constant(0) ? 1 : 0;
  if (translation.has(node.input(own)) && translation.at(node.input(own)).decision)
    return scaled_mask(translation, node, own);
  const Flow flow = translation.flow(node, own);
  Numbers numbers = by_channel(node.constant(1 - own), flow);
  if (type == "Max" || type == "Min") return bounded(translation, flow, numbers, type == "Max");
  if (type == "Div" && own == 1) return translation.add("Divide", {filled(translation, flow, numbers), flow});
  const bool scales = type == "Mul" || type == "Div";
  for (double& number : numbers) {
    if (type == "Div") number = 1 / number;
    if (type == "Sub" && own == 0) number = -number;
  }
  const double sign = type == "Sub" && own == 1 ? -1 : 1;
  Translation::Step& source = translation.step(flow);
  if (source.kind != "GroupNormalization" || sign < 0 || !translation.owns_input(node, own)) {
    return scales ? rescaled(translation, flow, numbers, {0}) : rescaled(translation, flow, {sign}, numbers);
  }
  join_group_norm(source, numbers, scales);
  return flow;
}

// A value as scale * layer + offset.
struct Affine {
  size_t layer;
  double scale = 1;
  double offset = 0;
};

Affine affine_of(const Translation& translation, size_t layer) {
  Affine found{layer};
  for (const Translation::Step* step = nullptr; (step = &translation.steps()[found.layer])->kind == "Rescaling";) {
    const std::vector<Value>& scale = step->arguments.find("scale")->items();
    const std::vector<Value>& offset = step->arguments.find("offset")->items();
    if (scale.size() != 1 || offset.size() != 1) break;
    found = {step->inputs[0], found.scale * scale[0].number(), found.offset + found.scale * offset[0].number()};
  }
  return found;
}

// GELU is x (1 + erf(x / sqrt 2)) / 2, and exporters put its constants in any order.
std::optional<Flow> as_gelu(Translation& translation, const Flow& value, const Flow& gate) {
  const auto is_near = [](double first, double second) { return std::abs(first - second) <= 1e-5 * std::abs(second); };
  const Affine outer = affine_of(translation, gate.layer);
  if (translation.steps()[outer.layer].kind != kErfStep || !is_near(outer.offset, outer.scale)) return std::nullopt;
  const Affine inner = affine_of(translation, translation.steps()[outer.layer].inputs[0]);
  const Affine own = affine_of(translation, value.layer);
  if (own.layer != inner.layer || inner.scale == 0 || !is_near(own.offset * inner.scale, inner.offset * own.scale)) {
    return std::nullopt;
  }
  const auto rounded = [&](double factor) { return is_near(factor, 1) ? 1 : factor; };
  constexpr double kRoot = std::numbers::sqrt2;
  const Flow x =
      rescaled(translation, value.from_layer(own.layer), {rounded(kRoot * inner.scale)}, {kRoot * inner.offset});
  return rescaled(translation, activated(translation, x, "gelu"),
                  {rounded(kRoot * outer.scale * own.scale / inner.scale)}, {0});
}

std::optional<Flow> as_activation(Translation& translation, const Flow& value, const Flow& gate) {
  const Translation::Step& step = translation.step(gate);
  const bool is_swish = step.arguments.at("activation").text() == "sigmoid" && step.inputs[0] == value.layer;
  return is_swish ? activated(translation, value, "swish") : as_gelu(translation, value, gate);
}

// Sizes of 1 repeat.
Flow joint_flow(const std::vector<Flow>& inputs) {
  Flow result = inputs[0].resized(inputs[0].channels, inputs[0].size);
  for (const Flow& next : inputs) {
    if (next.axes != result.axes) throw Error("takes inputs whose axes differ");
    const bool is_pooled = result.is_pooled && next.is_pooled;
    result = result.resized(std::max(result.channels, next.channels), result.size.area() > 1 ? result.size : next.size);
    result.is_pooled = is_pooled;
  }
  if (std::ranges::any_of(inputs, [&](const Flow& each) { return each.is_expanded && each.shape != result.shape; })) {
    throw Error("takes an image that has been expanded to another size than its other input's");
  }
  return result;
}

Flow combine(Translation& translation, const NodeView& node) {
  static const std::map<std::string, std::string> kinds = {{"Add", "Add"},      {"Sum", "Add"},     {"Sub", "Subtract"},
                                                           {"Mul", "Multiply"}, {"Div", "Divide"},  {"Max", "Maximum"},
                                                           {"Min", "Minimum"},  {"Mean", "Average"}};
  if (node.input_count() == 2 && node.type() != "Mean" && (node.is_constant(0) || node.is_constant(1))) {
    return with_constant(translation, node);
  }
  std::vector<Flow> inputs;
  for (int index = 0; index < node.input_count(); ++index) {
    const bool is_expanded = translation.has(node.input(index)) && translation.at(node.input(index)).is_expanded;
    inputs.push_back(is_expanded ? translation.at(node.input(index)) : translation.flow(node, index));
  }
  const Flow result = joint_flow(inputs);
  if (inputs.size() == 1) return inputs[0];
  for (int own = 0; own < 2 && node.type() == "Mul"; ++own) {
    if (const std::optional<Flow> gated = as_activation(translation, inputs[own], inputs[1 - own])) return *gated;
  }
  return translation.add(kinds.at(node.type()), inputs, {}, result);
}

Flow power(Translation& translation, const NodeView& node) {
  constexpr double kMostFactors = 8;
  const Flow flow = translation.flow(node);
  const double exponent = node.type() == "Reciprocal" ? -1 : node.constant(1).scalar();
  const double factors = std::abs(exponent);
  if (factors != 0.5 && !(factors >= 1 && factors <= kMostFactors && factors == std::floor(factors))) {
    throw Error("is only supported for a square root, or a whole exponent up to 8");
  }
  const Flow result = factors == 0.5 ? activated(translation, flow, "sqrt")
                      : factors == 1 ? flow
                                     : translation.add("Multiply", std::vector(static_cast<size_t>(factors), flow));
  return exponent > 0 ? result : translation.add("Divide", {filled(translation, flow, {1}), result});
}

Flow change_sign(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const Flow negated = rescaled(translation, flow, {-1}, {0});
  return node.type() == "Neg" ? negated : translation.add("Maximum", {flow, negated});
}

}  // namespace

Flow rescaled(Translation& translation, const Flow& flow, const Numbers& scale, const Numbers& offset) {
  if (scale == Numbers{1} && offset == Numbers{0}) return flow;
  return translation.add("Rescaling", {flow}, {{"scale", config::list_of(scale)}, {"offset", config::list_of(offset)}});
}

Numbers by_channel(const Array& array, const Flow& flow) {
  if (array.values.size() == 1) return array.values;
  Sizes shape;
  for (const char axis : flow.axes) shape.push_back(axis == 'c' ? flow.channels : 1);
  if (std::ssize(array.values) != flow.channels) throw Error("has a constant that differs from pixel to pixel");
  return array.broadcast(shape).values;
}

Weight channel_weight(Numbers values, int64_t channels) {
  values.resize(channels, values.at(0));
  return weight_of({{channels}, values});
}

Rules arithmetic_rules() {
  return {{combine, {"Add", "Sum", "Sub", "Mul", "Div", "Max", "Min", "Mean"}},
          {power, {"Pow", "Reciprocal"}},
          {change_sign, {"Neg", "Abs"}}};
}

}  // namespace delta::ml::onnx
