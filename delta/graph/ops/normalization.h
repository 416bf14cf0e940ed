// Batch normalisation, as statistics per channel followed by a scale and a shift per channel.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

struct Statistics {
  Value mean;
  Value variance;
};

// Over all pixels of the batch; the variance is the biased one.
Statistics moments(Graph& graph, Value value);

// value * scale + shift
Value affine(Graph& graph, Value value, Value scale, Value shift);

// (value - mean) / sqrt(variance + epsilon) * gamma + beta, with the batch's statistics or with stored ones.
Value batch_norm(Graph& graph, Value value, Statistics statistics, Value gamma, Value beta, double epsilon);

namespace ops {

struct Moments {
  static constexpr std::string_view kName = "moments";

  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
};

struct Affine {
  static constexpr std::string_view kName = "affine";

  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return WindowRule::pointwise(); }
  bool may_overwrite(size_t input) const { return input == 0; }
};

// From the incoming gradient g and the value x, the gradients of the scale and the shift: the sums per channel of
// g * x and of g.
struct AffineSums {
  static constexpr std::string_view kName = "affine_sums";

  Types output_types(const Types& inputs) const;
};

}  // namespace ops
}  // namespace delta
