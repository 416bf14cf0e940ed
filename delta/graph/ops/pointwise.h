// Arithmetic on pairs of elements, whose shapes broadcast as in NumPy, and functions of one element such as ReLU.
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

// `power` takes its exponent as the parameter, and is for values that are not negative. `leaky_relu` and `elu` take
// their alpha. At 0, `root` and `power` have the gradient 0 in place of an infinite one.
enum class Function {
  relu,
  sigmoid,
  tanh,
  inverse_root,
  root,
  exp,
  log,
  abs,
  power,
  leaky_relu,
  elu,
  softplus,
  swish,
  gelu
};

// Such a function's input need not be kept for the backward pass.
constexpr bool gradient_takes_output(Function function) { return function <= Function::exp; }

Value apply(Graph& graph, Function function, Value value, double parameter = 0);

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

struct Unary {
  static constexpr std::string_view kName = "unary";
  Function function{};
  double parameter = 0;

  Attributes attributes() const;
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return WindowRule::pointwise(); }
  bool may_overwrite(size_t) const { return true; }
};

// Takes the incoming gradient, and the function's output or its input.
struct UnaryGradient {
  static constexpr std::string_view kName = "unary_gradient";
  Function function{};
  double parameter = 0;

  Attributes attributes() const { return Unary{function, parameter}.attributes(); }
  Types output_types(const Types& inputs) const;
  bool may_overwrite(size_t) const { return true; }
};

}  // namespace ops

bool is_binary(const Graph& graph, Value value, ops::Binary::Kind kind);

}  // namespace delta
