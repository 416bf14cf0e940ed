#include "delta/graph/ops/normalization.h"

#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/arithmetic.h"
#include "delta/graph/ops/team_sums.h"

namespace delta {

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
namespace {

TensorType per_channel(const TensorType& type) { return {{type.shape.channels()}, type.dtype}; }

}  // namespace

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
