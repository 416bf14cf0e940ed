// Arithmetic on pairs of elements. Either operand may be a scalar, or hold one value per channel of the other.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

Value add(Graph& graph, Value left, Value right);
Value subtract(Graph& graph, Value left, Value right);
Value multiply(Graph& graph, Value left, Value right);
Value divide(Graph& graph, Value left, Value right);

Value add(Graph& graph, Value left, double right);
Value multiply(Graph& graph, Value left, double right);

namespace ops {

struct Binary {
  static constexpr std::string_view kName = "binary";
  enum class Kind { add, subtract, multiply, divide };
  Kind kind{};

  void attributes(Attributes& field);
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return WindowRule::pointwise(); }
  bool may_overwrite(size_t) const { return true; }
};

}  // namespace ops

bool is_binary(const Graph& graph, Value value, ops::Binary::Kind kind);

}  // namespace delta
