// Sums along any axes, their opposite, and changes of shape; and batch normalisation, which is statistics per channel
// followed by a scale and a shift per channel.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

Value sum(Graph& graph, Value value);
// Keeps the last axis, with size 1. Unlike sum_to(), it is known to need no other pixel.
Value sum_over_channels(Graph& graph, Value value);

// Whether `small` repeats to `large`, as in NumPy.
bool broadcasts_to(const Shape& small, const Shape& large);
Value sum_to(Graph& graph, Value value, const Shape& shape);
Value mean_to(Graph& graph, Value value, const Shape& shape);
Value broadcast(Graph& graph, Value value, const Shape& shape);
Value reshape(Graph& graph, Value value, const Shape& shape);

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

struct Sum {
  static constexpr std::string_view kName = "sum";
  Shape shape;
  bool within_pixels = false;

  Attributes attributes() const { return {{"shape", shape.sizes()}, {"within_pixels", within_pixels}}; }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return within_pixels ? WindowRule::pointwise() : WindowRule{}; }
};

struct Broadcast {
  static constexpr std::string_view kName = "broadcast";
  Shape shape;

  Attributes attributes() const { return {"shape", shape.sizes()}; }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
};

struct Reshape {
  static constexpr std::string_view kName = "reshape";
  Shape shape;

  Attributes attributes() const { return {"shape", shape.sizes()}; }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  double flops(const Types&, const Types&) const { return 0; }
  bool may_overwrite(size_t) const { return true; }
};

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
