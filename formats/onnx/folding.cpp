#include "formats/onnx/folding.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/error.h"

namespace delta::ml::onnx {
namespace {

using Evaluator = std::function<Array(const NodeView&)>;

int64_t product(Sizes::const_iterator first, Sizes::const_iterator end) {
  // An image's sizes may be past a constant's limit, but not past this.
  const double count = std::accumulate(first, end, 1.0, std::multiplies<>());
  if (std::abs(count) > 0x1p53) throw Error("has a shape of an impossible size");
  return static_cast<int64_t>(count);
}

Sizes common_shape(Sizes first, Sizes second) {
  if (first.size() < second.size()) std::swap(first, second);
  second.insert(second.begin(), first.size() - second.size(), 1);
  for (size_t index = 0; index < first.size(); ++index) first[index] = first[index] == 1 ? second[index] : first[index];
  return first;
}

Evaluator unary(double (*function)(double)) {
  return [=](const NodeView& node) {
    Array array = node.constant(0);
    std::ranges::transform(array.values, array.values.begin(), function);
    return array;
  };
}

Evaluator pairwise(double (*function)(double, double)) {
  return [=](const NodeView& node) {
    Array result = node.constant(0);
    for (int index = 1; index < node.input_count(); ++index) {
      const Array next = node.constant(index);
      result = result.broadcast(common_shape(result.shape, next.shape));
      std::ranges::transform(result.values, next.broadcast(result.shape).values, result.values.begin(), function);
    }
    if (result.is_integer) std::ranges::transform(result.values, result.values.begin(), truncl);
    return result;
  };
}

Array fold_where(const NodeView& node) {
  const Sizes shape =
      common_shape(common_shape(node.constant(0).shape, node.constant(1).shape), node.constant(2).shape);
  const Array condition = node.constant(0).broadcast(shape);
  const Array otherwise = node.constant(2).broadcast(shape);
  Array result = node.constant(1).broadcast(shape);
  for (size_t index = 0; index < result.values.size(); ++index) {
    if (condition.values[index] == 0) result.values[index] = otherwise.values[index];
  }
  return result;
}

Array fold_clip(const NodeView& node) {
  Array array = node.constant(0);
  const std::optional<Array> low = node.optional_constant(1);
  const std::optional<Array> high = node.optional_constant(2);
  for (double& value : array.values) {
    value = std::min(std::max(value, low ? low->scalar() : node.number("min", value)),
                     high ? high->scalar() : node.number("max", HUGE_VAL));
  }
  return array;
}

Array fold_cast(const NodeView& node) {
  Array array = node.constant(0);
  const int64_t type = node.integer("to", TensorProto::FLOAT);
  array.is_integer = node.type() == "CastLike" ? node.is_constant(1) && node.constant(1).is_integer
                                               : type != TensorProto::FLOAT && type != TensorProto::DOUBLE &&
                                                     type != TensorProto::FLOAT16 && type != TensorProto::BFLOAT16;
  for (double& value : array.values) {
    if (array.is_integer) value = type == TensorProto::BOOL ? static_cast<double>(value != 0) : std::trunc(value);
  }
  return array;
}

Array with_shape(const NodeView& node) {
  Array array = node.constant(0);
  array.shape = node.type() == "Reshape" ? reshaped(node, array.shape) : with_axes_changed(node, array.shape);
  element_count(array.shape);
  return array;
}

Array fold_transpose(const NodeView& node) {
  const Array array = node.constant(0);
  Sizes reversed(array.shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return array.transposed(node.integers("perm", reversed));
}

Array fold_expand(const NodeView& node) {
  const Array array = node.constant(0);
  return array.broadcast(common_shape(array.shape, node.constant(1).integers()));
}

// Appends what `from` has at one place of the axes before `axis`, from `first` along that axis.
void append_run(const Array& from, size_t axis, int64_t outer, int64_t first, int64_t count, Array& to) {
  const int64_t inner = from.steps()[axis];
  const auto start = from.values.begin() + (outer * from.shape[axis] + first) * inner;
  to.values.insert(to.values.end(), start, start + count * inner);
}

int64_t outer_count(const Array& array, size_t axis) {
  return element_count({array.shape.begin(), array.shape.begin() + static_cast<int64_t>(axis)});
}

Array fold_concatenate(const NodeView& node) {
  std::vector<Array> parts{node.constant(0)};
  const size_t axis = parts[0].axis(node.integer("axis", 0));
  Array result{parts[0].shape, {}, parts[0].is_integer};
  int64_t largest = std::ssize(parts[0].values);
  for (int index = 1; index < node.input_count(); ++index) {
    Sizes shape = parts.emplace_back(node.constant(index)).shape;
    largest = std::max(largest, std::ssize(parts.back().values));
    if (shape.size() == result.shape.size()) shape[axis] = result.shape[axis] += shape[axis];
    if (shape != result.shape) throw Error("has constants whose shapes do not fit");
    check_growth(element_count(result.shape), largest);
  }
  for (int64_t outer = 0; outer < outer_count(result, axis); ++outer) {
    for (const Array& part : parts) append_run(part, axis, outer, 0, part.shape[axis], result);
  }
  return result;
}

Array fold_gather(const NodeView& node) {
  const Array array = node.constant(0);
  const Array indices = node.constant(1);
  const size_t axis = array.axis(node.integer("axis", 0));
  Array result{array.shape, {}, array.is_integer};
  result.shape.insert(result.shape.erase(result.shape.begin() + static_cast<int64_t>(axis)), indices.shape.begin(),
                      indices.shape.end());
  check_growth(element_count(result.shape), std::ssize(array.values));
  const int64_t size = array.shape[axis];
  for (int64_t outer = 0; element_count(result.shape) > 0 && outer < outer_count(array, axis); ++outer) {
    for (const int64_t index : indices.integers()) {
      if (index < -size || index >= size) throw Error("has an index beyond its input");
      append_run(array, axis, outer, index < 0 ? index + size : index, 1, result);
    }
  }
  return result;
}

Array fold_slice(const NodeView& node) {
  Array array = node.constant(0);
  for (const Run& run : sliced_runs(node, array.shape)) {
    Sizes shape = array.shape;
    Sizes steps = array.steps();
    shape[run.axis] = run.count;
    const int64_t first = run.first * steps[run.axis];
    steps[run.axis] *= run.step;
    array = array.strided(shape, steps, first);
  }
  return array;
}

Array literal(const File& file, const NodeView& node) {
  if (const auto* value = node.attribute("value")) return file.decode(value->t());
  if (const auto* value = node.attribute("value_float")) return {{}, {value->f()}};
  if (const auto* value = node.attribute("value_int")) return {{}, {static_cast<double>(value->i())}, true};
  if (const auto* value = node.attribute("value_floats")) {
    return {{value->floats_size()}, {value->floats().begin(), value->floats().end()}};
  }
  return node.type() == "Constant" ? Array::of(node.integers("value_ints", {})) : Array{{}, {0}};
}

const std::map<std::string, Evaluator>& evaluators() {
  static const std::map<std::string, Evaluator> all = {
      {"Add", pairwise([](double a, double b) { return a + b; })},
      {"Sub", pairwise([](double a, double b) { return a - b; })},
      {"Mul", pairwise([](double a, double b) { return a * b; })},
      {"Div", pairwise([](double a, double b) { return a / b; })},
      {"Mod", pairwise([](double a, double b) { return a - b * std::floor(a / b); })},
      {"Pow", pairwise([](double a, double b) { return std::pow(a, b); })},
      {"Max", pairwise([](double a, double b) { return std::max(a, b); })},
      {"Min", pairwise([](double a, double b) { return std::min(a, b); })},
      {"Equal", pairwise([](double a, double b) { return a == b ? 1.0 : 0.0; })},
      {"Less", pairwise([](double a, double b) { return a < b ? 1.0 : 0.0; })},
      {"Greater", pairwise([](double a, double b) { return a > b ? 1.0 : 0.0; })},
      {"Not", unary([](double a) { return a == 0 ? 1.0 : 0.0; })},
      {"Neg", unary([](double a) { return -a; })},
      {"Floor", unary([](double a) { return std::floor(a); })},
      {"Ceil", unary([](double a) { return std::ceil(a); })},
      {"Sqrt", unary([](double a) { return std::sqrt(a); })},
      {"Reciprocal", unary([](double a) { return 1 / a; })},
      {"Where", fold_where},
      {"Clip", fold_clip},
      {"Cast", fold_cast},
      {"CastLike", fold_cast},
      {"Reshape", with_shape},
      {"Squeeze", with_shape},
      {"Unsqueeze", with_shape},
      {"Flatten", with_shape},
      {"Transpose", fold_transpose},
      {"Expand", fold_expand},
      {"Concat", fold_concatenate},
      {"Gather", fold_gather},
      {"Slice", fold_slice},
      {"Shape", [](const NodeView& node) { return shape_value(node, node.constant(0).shape); }}};
  return all;
}

}  // namespace

bool can_fold(const std::string& type) {
  return evaluators().contains(type) || type == "Constant" || type == "ConstantOfShape" || type == "Identity";
}

Array fold(const File& file, const NodeView& node) {
  if (node.type() == "Constant") return literal(file, node);
  if (node.type() != "ConstantOfShape") return evaluators().at(node.type())(node);
  const Array value = literal(file, node);
  return Array{{}, {value.scalar()}, value.is_integer}.broadcast(node.constant(0).integers());
}

std::vector<Run> sliced_runs(const NodeView& node, const Sizes& shape) {
  const Sizes starts = node.integers("starts", 1, {});
  const Sizes ends = node.integers("ends", 2, {});
  const Sizes axes = node.integers("axes", 3, first_axes(starts.size()));
  const Sizes steps = node.integers("steps", 4, Sizes(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size() ||
      std::ranges::count(steps, 0) > 0) {
    throw Error("has bounds that do not fit one another");
  }
  std::vector<Run> runs;
  for (size_t index = 0; index < starts.size(); ++index) {
    const size_t axis = Array{shape}.axis(axes[index]);
    if (std::ranges::count(runs, axis, &Run::axis) > 0) throw Error("names an axis twice");
    const int64_t size = shape[axis];
    if (size == 0) continue;
    const int64_t step = std::clamp(steps[index], -size, size);
    const auto bound = [&](int64_t given, int64_t least) {
      return std::clamp(given < 0 ? given + size : given, least, step > 0 ? size : size - 1);
    };
    const int64_t start = bound(starts[index], 0);
    const int64_t distance = (bound(ends[index], step > 0 ? 0 : -1) - start) * (step > 0 ? 1 : -1);
    runs.push_back({axis, start, std::max<int64_t>(0, (distance + std::abs(step) - 1) / std::abs(step)), step});
  }
  return runs;
}

Sizes reshaped(const NodeView& node, const Sizes& shape) {
  Sizes result = node.constant(1).integers();
  for (size_t index = 0; index < std::min(result.size(), shape.size()); ++index) {
    if (result[index] == 0 && node.integer("allowzero", 0) == 0) result[index] = shape[index];
  }
  const int64_t total = product(shape.begin(), shape.end());
  if (const auto open = std::ranges::find(result, -1); open != result.end()) {
    *open = total / std::max<int64_t>(-product(result.begin(), result.end()), 1);
  }
  if (product(result.begin(), result.end()) != total || std::ranges::any_of(result, [](int64_t n) { return n < 0; })) {
    throw Error("asks for a shape that does not fit its input");
  }
  return result;
}

Sizes with_axes_changed(const NodeView& node, const Sizes& shape) {
  if (node.type() == "Flatten") {
    const int64_t given = node.integer("axis", 1);
    const auto split =
        shape.begin() + (given == std::ssize(shape) ? given : static_cast<int64_t>(Array{shape}.axis(given)));
    return {product(shape.begin(), split), product(split, shape.end())};
  }
  const Sizes axes = node.integers("axes", 1, {});
  const bool adds = node.type() == "Unsqueeze";
  const Array larger{Sizes(shape.size() + (adds ? axes.size() : 0))};
  std::vector<bool> is_named(larger.shape.size());
  for (const int64_t axis : axes) is_named[larger.axis(axis)] = true;
  if (std::ranges::count(is_named, true) != std::ssize(axes)) throw Error("names an axis twice");
  Sizes result;
  auto next = shape.begin();
  for (const bool named : is_named) {
    const int64_t size = adds && named ? 1 : *next++;
    if (adds || size != 1 || !(named || axes.empty())) result.push_back(size);
  }
  return result;
}

Array shape_value(const NodeView& node, const Sizes& shape) {
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](int64_t given) { return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank); };
  const int64_t start = bound(node.integer("start", 0));
  return Array::of({shape.begin() + start, shape.begin() + std::max(start, bound(node.integer("end", rank)))});
}

}  // namespace delta::ml::onnx
