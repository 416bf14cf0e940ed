// Functions of one element, and softmax over the channels.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

enum class Function { relu, sigmoid, tanh, inverse_root };

Value apply(Graph& graph, Function function, Value value);
Value softmax(Graph& graph, Value logits);

namespace ops {

struct Unary {
  static constexpr std::string_view kName = "unary";
  Function function{};

  void attributes(Attributes& field);
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return WindowRule::pointwise(); }
  bool may_overwrite(size_t) const { return true; }
};

// Takes the incoming gradient and the function's output, so that the function's input need not be kept.
struct UnaryGradient {
  static constexpr std::string_view kName = "unary_gradient";
  Function function{};

  void attributes(Attributes& field);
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
