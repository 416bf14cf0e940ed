// Functions of one element, and softmax over the channels.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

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
Value softmax(Graph& graph, Value logits);

namespace ops {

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

struct Softmax {
  static constexpr std::string_view kName = "softmax";

  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return WindowRule::pointwise(); }
  bool may_overwrite(size_t) const { return true; }
};

// Takes the incoming gradient and the probabilities.
struct SoftmaxGradient {
  static constexpr std::string_view kName = "softmax_gradient";

  Types output_types(const Types& inputs) const;
  bool may_overwrite(size_t) const { return true; }
};

}  // namespace ops
}  // namespace delta
