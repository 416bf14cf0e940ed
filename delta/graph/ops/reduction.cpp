#include "delta/graph/ops/reduction.h"

#include "delta/graph/ops/arithmetic.h"

namespace delta {

Value sum(Graph& graph, Value value) { return sum_to(graph, value, {}); }

Value sum_over_channels(Graph& graph, Value value) {
  return graph.add(ops::Sum{graph.shape(value).with_channels(1), true}, {value});
}

bool broadcasts_to(const Shape& small, const Shape& large) {
  if (small.rank() > large.rank()) return false;
  for (size_t axis = 0; axis < small.rank(); ++axis) {
    if (small[axis] != 1 && small[axis] != large[large.rank() - small.rank() + axis]) return false;
  }
  return true;
}

Value sum_to(Graph& graph, Value value, const Shape& shape) {
  return graph.shape(value) == shape ? value : graph.add(ops::Sum{shape}, {value});
}

Value mean_to(Graph& graph, Value value, const Shape& shape) {
  const double share = static_cast<double>(shape.elements()) / static_cast<double>(graph.shape(value).elements());
  // The sum is there even if it has one term, so that the mean of a tile of one pixel is not taken for a local one.
  return multiply(graph, graph.add(ops::Sum{shape}, {value}), share);
}

Value reshape(Graph& graph, Value value, const Shape& shape) {
  return graph.shape(value) == shape ? value : graph.add(ops::Reshape{shape}, {value});
}

Value broadcast(Graph& graph, Value value, const Shape& shape) {
  return graph.shape(value) == shape ? value : graph.add(ops::Broadcast{shape}, {value});
}

namespace ops {

Types Sum::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && inputs[0].is_float() && broadcasts_to(shape, inputs[0].shape),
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

Types Reshape::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && inputs[0].shape.elements() == shape.elements(), "as many values as " + to_string(shape),
          inputs);
  return {{shape, inputs[0].dtype}};
}

void Reshape::backward(Backward& pass) const {
  pass.give(0, reshape(pass.graph, pass.incoming(), pass.graph.shape(pass.input(0))));
}

}  // namespace ops
}  // namespace delta
