#include "delta/graph/ops/reduction.h"

#include "delta/graph/ops/pointwise.h"
#include "delta/graph/ops/team_sums.h"

namespace delta {
namespace {

TensorType per_channel(const TensorType& type) { return {{type.shape.channels()}, type.dtype}; }

}  // namespace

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

Statistics moments(Graph& graph, Value value) {
  const NodeId node = graph.add(ops::Moments{}, {value}).node;
  if (graph.share().is_all()) return {{node, 0}, {node, 1}};
  // Sums of squares would need one exchange less, but lose the variance of values that are far from zero.
  const Value mean = team_mean(graph, {node, 0});
  return {mean, team_mean(graph, add(graph, Value{node, 1}, square(graph, subtract(graph, Value{node, 0}, mean))))};
}

Value affine(Graph& graph, Value value, Value scale, Value shift) {
  return graph.add(ops::Affine{}, {value, scale, shift});
}

Value batch_norm(Graph& graph, Value value, Statistics statistics, Value gamma, Value beta, double epsilon) {
  const Value inverse_deviation = apply(graph, Function::inverse_root, add(graph, statistics.variance, epsilon));
  const Value scale = multiply(graph, gamma, inverse_deviation);
  return affine(graph, value, scale, subtract(graph, beta, multiply(graph, statistics.mean, scale)));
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

Types Moments::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && is_image(inputs[0]), "one image", inputs);
  return {per_channel(inputs[0]), per_channel(inputs[0])};
}

// d/dx = (d_mean + 2 d_variance (x - mean)) / n, which is affine in x.
void Moments::backward(Backward& pass) const {
  Graph& graph = pass.graph;
  const double share = 1.0 / static_cast<double>(graph.shape(pass.input(0)).pixels());
  const Value slope = multiply(graph, pass.incoming(1), 2 * share);
  const Value through_mean = multiply(graph, pass.incoming(0), share);
  const Value offset = subtract(graph, through_mean, multiply(graph, slope, pass.output(0)));
  pass.give(0, affine(graph, pass.input(0), slope, offset));
}

Types Affine::output_types(const Types& inputs) const {
  require(inputs.size() == 3 && is_image(inputs[0]) && inputs[1] == per_channel(inputs[0]) && inputs[2] == inputs[1],
          "an image, and a scale and a shift for each of its channels", inputs);
  return {inputs[0]};
}

void Affine::backward(Backward& pass) const {
  const Value incoming = pass.incoming();
  const std::vector<Value> sums = pass.graph.add_several(AffineSums{}, {incoming, pass.input(0)});
  pass.give_each({multiply(pass.graph, incoming, pass.input(1)), sums[0], sums[1]});
}

Types AffineSums::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && is_image(inputs[0]) && inputs[0] == inputs[1], "two images of one type", inputs);
  return {per_channel(inputs[0]), per_channel(inputs[0])};
}

}  // namespace ops
}  // namespace delta
