// A constant of an ONNX graph. Doubles hold its sizes and indices exactly, as well as its floats.
#pragma once

#include <cstdint>
#include <vector>

#include "ml/networks/weights.h"

namespace delta::ml::onnx {

using Sizes = std::vector<int64_t>;

// Throws Error if they are negative, or more than any real model's constant has.
int64_t element_count(const Sizes& shape);
// Refuses a result that is far larger than what it is made of, so that a small file cannot fill the memory.
void check_growth(int64_t elements, int64_t source_elements);

// 0, 1, 2 and so on.
Sizes first_axes(size_t count);

struct Array {
  Sizes shape;
  std::vector<double> values;
  bool is_integer = false;

  static Array of(const Sizes& numbers) { return {{std::ssize(numbers)}, {numbers.begin(), numbers.end()}, true}; }

  // Those beyond 2^53, which mean "to the end", are clamped.
  Sizes integers() const;
  double scalar() const;
  // From ONNX's number, which may count from the end.
  size_t axis(int64_t number) const;

  // An array of `new_shape`, whose element at (i, j, ...) is this one's at first + i * steps[0] + j * steps[1] ...
  Array strided(Sizes new_shape, const Sizes& steps, int64_t first = 0) const;
  Sizes steps() const;
  Array transposed(const Sizes& order) const;
  Array broadcast(const Sizes& new_shape) const;
};

Weight weight_of(const Array& array);

}  // namespace delta::ml::onnx
