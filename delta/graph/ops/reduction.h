// Sums along any axes, their opposite, and changes of shape.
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

}  // namespace ops
}  // namespace delta
