#include "ml/optimizers/orthogonalisation.h"

#include "delta/graph/ops/convolution.h"

namespace delta::ml {
namespace {

constexpr int64_t kFewestChannels = 8;
constexpr int64_t kMostOutputs = 256;

// Each Newton-Schulz iteration multiplies X by a + bG + cG², where G is its Gram matrix.
constexpr double kA = 3.4445;
constexpr double kB = -4.7750;
constexpr double kC = 2.0315;

// A matrix is an image of one row, with a pixel for each of its rows, so that products are 1x1 convolutions.
Formula reshaped(Formula value, const Shape& shape) { return value.with(reshape(*value.graph, value.value, shape)); }

Formula times(Formula left, Formula right) { return left.with(conv(*left.graph, left.value, right.value)); }

Formula gram_of(Formula matrix) {
  return matrix.with(matrix.graph->add(ops::ConvFilterGradient{}, {matrix.value, matrix.value}));
}

// The iterations act on the small Gram matrix, and on the tall one only at their end. They magnify its rounding errors
// twelvefold each, so no more than three may share one.
Formula iterate(Formula matrix, int iterations) {
  Formula gram = gram_of(matrix);
  // The product of the factors so far is scale + rest.
  double scale = 1;
  Formula rest;
  for (int index = 0; index < iterations; ++index) {
    const Formula term = kB * gram + kC * times(gram, gram);
    const auto times_factor = [&](Formula square) { return kA * square + times(square, term); };
    rest = index == 0 ? term : times_factor(rest) + scale * term;
    scale *= kA;
    if (index + 1 < iterations) gram = times_factor(times_factor(gram));
  }
  return scale * matrix + times(matrix, rest);
}

}  // namespace

bool suits_orthogonalisation(const Shape& weight) {
  if (weight.sizes().size() != 4) return false;
  const int64_t inputs = weight.sizes()[2];
  const int64_t outputs = weight.channels();
  return inputs >= kFewestChannels && outputs >= kFewestChannels && outputs <= kMostOutputs &&
         weight.elements() >= outputs * outputs;
}

Formula orthogonalised(Formula filter) {
  const Shape shape = filter.shape();
  const Formula unit = filter * (1 / (filter.squared().total() + 1e-30).root());
  const Formula matrix = reshaped(unit, {1, 1, shape.elements() / shape.channels(), shape.channels()});
  return reshaped(iterate(iterate(matrix, 2), 3), shape);
}

}  // namespace delta::ml
