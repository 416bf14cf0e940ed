#include "delta/graph/ops/reduction.h"

#include "delta/graph/autodiff.h"

namespace delta {

Value sum(Graph& graph, Value value) { return sum_to(graph, value, {}); }
Value sum_per_channel(Graph& graph, Value value) { return sum_to(graph, value, {graph.shape(value).channels()}); }

bool broadcasts_to(const Shape& small, const Shape& large) {
  return small == large || small.rank() == 0 || (large.rank() > 1 && small == Shape{large.channels()});
}

Value sum_to(Graph& graph, Value value, const Shape& shape) {
  return graph.shape(value) == shape ? value : graph.add(ops::Sum{shape}, {value});
}

Value broadcast(Graph& graph, Value value, const Shape& shape) {
  return graph.shape(value) == shape ? value : graph.add(ops::Broadcast{shape}, {value});
}

namespace ops {

Types Sum::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && inputs[0].is_float() && shape.rank() <= 1 && broadcasts_to(shape, inputs[0].shape),
          "one float input that sums to " + to_string(shape), inputs);
  return {{shape, inputs[0].dtype}};
}

void Sum::backward(Backward& pass) const {
  pass.give(0, broadcast(pass.graph, pass.incoming(), pass.graph.shape(pass.input(0))));
}

Types Broadcast::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && inputs[0].is_float() && broadcasts_to(inputs[0].shape, shape),
          "one float input that repeats to " + to_string(shape), inputs);
  return {{shape, inputs[0].dtype}};
}

void Broadcast::backward(Backward& pass) const {
  pass.give(0, sum_to(pass.graph, pass.incoming(), pass.graph.shape(pass.input(0))));
}

}  // namespace ops
}  // namespace delta
