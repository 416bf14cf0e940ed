// Sums to a scalar or to one value per channel, and their opposite.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

Value sum(Graph& graph, Value value);
Value sum_per_channel(Graph& graph, Value value);

// Whether `small` is a scalar, one value per channel of `large`, or the same shape.
bool broadcasts_to(const Shape& small, const Shape& large);
Value sum_to(Graph& graph, Value value, const Shape& shape);
Value broadcast(Graph& graph, Value value, const Shape& shape);

namespace ops {

struct Sum {
  static constexpr std::string_view kName = "sum";
  Shape shape;

  void attributes(Attributes& field) { field("shape", shape); }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
};

struct Broadcast {
  static constexpr std::string_view kName = "broadcast";
  Shape shape;

  void attributes(Attributes& field) { field("shape", shape); }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
};

}  // namespace ops
}  // namespace delta
