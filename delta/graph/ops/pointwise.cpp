#include "delta/graph/ops/pointwise.h"

#include <algorithm>
#include <array>

#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/sources.h"

namespace delta {

using Kind = ops::Binary::Kind;

Value add(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::add}, {left, right}); }
Value subtract(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::subtract}, {left, right}); }
Value multiply(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::multiply}, {left, right}); }
Value divide(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::divide}, {left, right}); }
Value maximum(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::maximum}, {left, right}); }
Value minimum(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::minimum}, {left, right}); }
Value greater(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::greater}, {left, right}); }

Value add(Graph& graph, Value left, double right) { return add(graph, left, scalar_like(graph, left, right)); }

Value multiply(Graph& graph, Value left, double right) {
  return multiply(graph, left, scalar_like(graph, left, right));
}

Value maximum(Graph& graph, Value left, double right) { return maximum(graph, left, scalar_like(graph, left, right)); }
Value minimum(Graph& graph, Value left, double right) { return minimum(graph, left, scalar_like(graph, left, right)); }
Value clip(Graph& graph, Value value, double low, double high) {
  return maximum(graph, minimum(graph, value, high), low);
}
Value square(Graph& graph, Value value) { return multiply(graph, value, value); }

bool is_binary(const Graph& graph, Value value, Kind kind) {
  const auto* binary = graph.producer<ops::Binary>(value);
  return binary != nullptr && binary->kind == kind;
}

Value apply(Graph& graph, Function function, Value value, double parameter) {
  return graph.add(ops::Unary{function, parameter}, {value});
}

namespace ops {

Types Binary::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && inputs[0].is_float() && inputs[0].dtype == inputs[1].dtype, "two float inputs", inputs);
  const Shape left = inputs[0].shape.with_four_axes();
  const Shape right = inputs[1].shape.with_four_axes();
  std::array<int64_t, Shape::kMaxRank> sizes{};
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = std::max(left[axis], right[axis]);
  const size_t rank = std::max(inputs[0].shape.rank(), inputs[1].shape.rank());
  const Shape both(std::span<const int64_t>(sizes.end() - rank, rank));
  require(broadcasts_to(inputs[0].shape, both) && broadcasts_to(inputs[1].shape, both), "inputs of one shape", inputs);
  return {{both, inputs[0].dtype}};
}

void Binary::backward(Backward& pass) const {
  Graph& graph = pass.graph;
  const auto give = [&](size_t index, Value gradient) {
    pass.give(index, sum_to(graph, gradient, graph.shape(pass.input(index))));
  };
  if (kind == Kind::greater) return;
  const Value incoming = pass.incoming();
  if (kind == Kind::maximum || kind == Kind::minimum) {
    const size_t larger = kind == Kind::maximum ? 1 : 0;
    const Value to_the_right = multiply(graph, incoming, greater(graph, pass.input(larger), pass.input(1 - larger)));
    give(0, subtract(graph, incoming, to_the_right));
    give(1, to_the_right);
  } else if (kind == Kind::multiply) {
    give(0, multiply(graph, incoming, pass.input(1)));
    give(1, multiply(graph, incoming, pass.input(0)));
  } else if (kind == Kind::divide) {
    const Value quotient = divide(graph, incoming, pass.input(1));
    give(0, quotient);
    give(1, multiply(graph, multiply(graph, quotient, pass.output()), -1));
  } else {
    give(0, incoming);
    give(1, kind == Kind::add ? incoming : multiply(graph, incoming, -1));
  }
}

Attributes Unary::attributes() const {
  const Attributes name("function", function,
                        {"relu", "sigmoid", "tanh", "inverse_root", "root", "exp", "log", "abs", "power", "leaky_relu",
                         "elu", "softplus", "swish", "gelu"});
  return function >= Function::power && function <= Function::elu ? Attributes{name, {"parameter", parameter}} : name;
}

Types Unary::output_types(const Types& inputs) const {
  require(inputs.size() == 1 && inputs[0].is_float(), "one float input", inputs);
  return inputs;
}

void Unary::backward(Backward& pass) const {
  const Value known = gradient_takes_output(function) ? pass.output() : pass.input(0);
  pass.give(0, pass.graph.add(UnaryGradient{function, parameter}, {pass.incoming(), known}));
}

Types UnaryGradient::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && inputs[0].is_float() && inputs[0] == inputs[1], "two inputs of one type", inputs);
  return {inputs[0]};
}

}  // namespace ops
}  // namespace delta
