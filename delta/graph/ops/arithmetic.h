// Arithmetic on pairs of elements. Shapes broadcast as in NumPy.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

Value add(Graph& graph, Value left, Value right);
Value subtract(Graph& graph, Value left, Value right);
Value multiply(Graph& graph, Value left, Value right);
Value divide(Graph& graph, Value left, Value right);
// Of equal values, the left one gets the gradient.
Value maximum(Graph& graph, Value left, Value right);
Value minimum(Graph& graph, Value left, Value right);
// 1 or 0, with no gradient.
Value greater(Graph& graph, Value left, Value right);

Value add(Graph& graph, Value left, double right);
Value multiply(Graph& graph, Value left, double right);
Value maximum(Graph& graph, Value left, double right);
Value minimum(Graph& graph, Value left, double right);
Value clip(Graph& graph, Value value, double low, double high);
Value square(Graph& graph, Value value);

namespace ops {

struct Binary {
  static constexpr std::string_view kName = "binary";
  enum class Kind { add, subtract, multiply, divide, maximum, minimum, greater };
  Kind kind{};

  Attributes attributes() const {
    return {"kind", kind, {"add", "subtract", "multiply", "divide", "maximum", "minimum", "greater"}};
  }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return WindowRule::pointwise(); }
  bool may_overwrite(size_t) const { return true; }
};

}  // namespace ops

bool is_binary(const Graph& graph, Value value, ops::Binary::Kind kind);

}  // namespace delta
