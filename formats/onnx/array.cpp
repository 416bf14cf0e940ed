#include "formats/onnx/array.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"

namespace delta::ml::onnx {
namespace {

// The largest layer of VGG has 103 million weights.
constexpr int64_t kMostElements = 1 << 27;
constexpr size_t kMostAxes = 8;

}  // namespace

int64_t element_count(const Sizes& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || size > kMostElements || (count *= size) > kMostElements || shape.size() > kMostAxes) {
      throw Error("has a constant of an impossible size");
    }
  }
  return count;
}

void check_growth(int64_t elements, int64_t source_elements) {
  constexpr int64_t kAlwaysAllowed = 1 << 22;
  if (elements > kAlwaysAllowed + 4 * source_elements)
    throw Error("computes constants that are far larger than its weights");
}

Sizes first_axes(size_t count) {
  Sizes axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Sizes Array::integers() const {
  Sizes numbers;
  for (const double value : values)
    numbers.push_back(std::isnan(value) ? 0 : std::llround(std::clamp(value, -0x1p53, 0x1p53)));
  return numbers;
}

double Array::scalar() const {
  if (values.size() != 1) throw Error("needs one number where it has several, or none");
  return values[0];
}

size_t Array::axis(int64_t number) const {
  const int64_t rank = std::ssize(shape);
  if (number < -rank || number >= rank) throw Error("names an axis that its input lacks");
  return number < 0 ? number + rank : number;
}

Sizes Array::steps() const {
  Sizes result(shape.size(), 1);
  for (size_t index = shape.size(); index > 1; --index) result[index - 2] = result[index - 1] * shape[index - 1];
  return result;
}

Array Array::strided(Sizes new_shape, const Sizes& steps, int64_t first) const {
  Array result{std::move(new_shape), {}, is_integer};
  result.values.resize(element_count(result.shape));
  Sizes place(result.shape.size());
  for (double& value : result.values) {
    value = values.at(first);
    for (size_t index = place.size(); index-- > 0;) {
      first += steps[index];
      if (++place[index] < result.shape[index]) break;
      first -= steps[index] * std::exchange(place[index], 0);
    }
  }
  return result;
}

Array Array::transposed(const Sizes& order) const {
  Sizes sorted;
  Sizes new_shape;
  Sizes new_steps;
  for (const int64_t number : order) {
    sorted.push_back(static_cast<int64_t>(axis(number)));
    new_shape.push_back(shape[sorted.back()]);
    new_steps.push_back(steps()[sorted.back()]);
  }
  std::ranges::sort(sorted);
  if (order.size() != shape.size() || std::ranges::adjacent_find(sorted) != sorted.end()) {
    throw Error("has a constant of the wrong rank");
  }
  return strided(new_shape, new_steps);
}

Array Array::broadcast(const Sizes& new_shape) const {
  if (shape.size() > new_shape.size()) throw Error("has constants whose shapes do not fit");
  check_growth(element_count(new_shape), std::ssize(values));
  Sizes new_steps(new_shape.size() - shape.size());
  for (size_t index = 0; index < shape.size(); ++index) {
    if (shape[index] != 1 && shape[index] != new_shape[new_steps.size()]) {
      throw Error("has constants whose shapes do not fit");
    }
    new_steps.push_back(shape[index] == 1 ? 0 : steps()[index]);
  }
  return strided(new_shape, new_steps);
}

Weight weight_of(const Array& array) { return {array.shape, {array.values.begin(), array.values.end()}}; }

}  // namespace delta::ml::onnx
