// The operators that turn scores into a map: ArgMax and thresholds. They add no layer, so that the scores still give
// probabilities.

#include "formats/onnx/translation.h"

namespace delta::ml::onnx {
namespace {

Flow decided(Flow flow, const Decision& decision) {
  flow.decision = decision;
  return flow;
}

Flow mask_at(const Translation& translation, const NodeView& node, int index) {
  if (translation.has(node.input(index))) {
    const Flow& flow = translation.at(node.input(index));
    if (flow.decision && flow.decision->threshold) return flow;
  }
  throw Error("is only supported on the result of a last threshold");
}

Flow choose_highest(Translation& translation, const NodeView& node) {
  const Flow flow = translation.flow(node);
  const size_t axis = flow.place(node.integer("axis", 0));
  if (flow.axes[axis] != 'c' || flow.channels == 1) throw Error("is only supported over several channels");
  const Flow result = flow.resized(1, flow.size);
  return decided(node.integer("keepdims", 1) != 0 ? result : result.without_axis(axis), {});
}

Flow compare(Translation& translation, const NodeView& node) {
  const int own = node.is_constant(0) ? 1 : 0;
  const Threshold threshold{node.constant(1 - own).scalar(), node.type().ends_with("Equal"),
                            node.type().starts_with("Less") == (own == 0)};
  return decided(translation.flow(node, own), {threshold});
}

// A half goes to the even number.
Flow round_off(Translation& translation, const NodeView& node) {
  return decided(translation.flow(node), {.threshold = Threshold(), .is_rounding = true});
}

Flow inverted(Flow mask) {
  Threshold& threshold = *mask.decision->threshold;
  threshold = {threshold.level, !threshold.includes_level, !threshold.marks_lower};
  return mask;
}

Flow invert(Translation& translation, const NodeView& node) { return inverted(mask_at(translation, node, 0)); }

Flow with_value(Flow mask, double value) {
  if (!(value >= 1 && value <= 65'535) || value != static_cast<double>(static_cast<int64_t>(value))) {
    throw Error("is only supported for a mask of 0 and a whole number above it");
  }
  mask.decision->value = static_cast<int64_t>(value);
  return mask;
}

Flow fill_mask(Translation& translation, const NodeView& node) {
  const Flow mask = mask_at(translation, node, 0);
  const double inside = node.constant(1).scalar();
  const double outside = node.constant(2).scalar();
  if (inside == 0) return with_value(inverted(mask), outside);
  return with_value(mask, outside == 0 ? inside : 0);
}

Flow cast(Translation& translation, const NodeView& node) {
  const int64_t type = node.integer("to", 0);
  Flow flow = translation.flow(node);
  const bool stays_float = type == TensorProto::FLOAT || type == TensorProto::DOUBLE || type == TensorProto::FLOAT16 ||
                           type == TensorProto::BFLOAT16;
  if (!stays_float && !flow.decision) throw Error("turns an image into whole numbers, which is not supported");
  return flow;
}

}  // namespace

Flow scaled_mask(const Translation& translation, const NodeView& node, int index) {
  const Flow mask = mask_at(translation, node, index);
  const double number = node.constant(1 - index).scalar();
  const auto value = static_cast<double>(mask.decision->value);
  if (node.type() == "Sub" && index == 1 && number == value) return inverted(mask);
  return with_value(mask, node.type() == "Mul" ? number * value : 0);
}

Rules decision_rules() {
  return {{choose_highest, {"ArgMax"}}, {compare, {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}},
          {round_off, {"Round"}},       {invert, {"Not"}},
          {fill_mask, {"Where"}},       {cast, {"Cast"}}};
}

}  // namespace delta::ml::onnx
