#include "delta/graph/ops/arithmetic.h"

#include <array>

#include "delta/graph/autodiff.h"
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/sources.h"

namespace delta {

using Kind = ops::Binary::Kind;

Value add(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::add}, {left, right}); }
Value subtract(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::subtract}, {left, right}); }
Value multiply(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::multiply}, {left, right}); }
Value divide(Graph& graph, Value left, Value right) { return graph.add(ops::Binary{Kind::divide}, {left, right}); }

Value add(Graph& graph, Value left, double right) { return add(graph, left, scalar_like(graph, left, right)); }

Value multiply(Graph& graph, Value left, double right) {
  return multiply(graph, left, scalar_like(graph, left, right));
}

bool is_binary(const Graph& graph, Value value, Kind kind) {
  const auto* binary = graph.producer<ops::Binary>(value);
  return binary != nullptr && binary->kind == kind;
}

namespace ops {

void Binary::attributes(Attributes& field) {
  field("kind", kind, std::array<std::string_view, 4>{"add", "subtract", "multiply", "divide"});
}

Types Binary::output_types(const Types& inputs) const {
  require(inputs.size() == 2 && inputs[0].is_float() && inputs[0].dtype == inputs[1].dtype, "two float inputs", inputs);
  const size_t larger = inputs[0].shape.rank() >= inputs[1].shape.rank() ? 0 : 1;
  require(broadcasts_to(inputs[1 - larger].shape, inputs[larger].shape), "inputs of one shape", inputs);
  return {inputs[larger]};
}

void Binary::backward(Backward& pass) const {
  Graph& graph = pass.graph;
  const auto give = [&](size_t index, Value gradient) {
    pass.give(index, sum_to(graph, gradient, graph.shape(pass.input(index))));
  };
  const Value incoming = pass.incoming();
  if (kind == Kind::multiply) {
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

}  // namespace ops
}  // namespace delta
