// Operations across a pixel's classes, from which losses are built. Labels are i32 of shape (batch, rows, columns), and
// hold a class index, or a negative number where a pixel is unlabelled.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

Value softmax(Graph& graph, Value logits);

// The mean over labelled pixels of class weight times softmax cross-entropy; 0 when none is labelled.
Value cross_entropy(Graph& graph, Value logits, Value labels, Value class_weights);

// An image that holds each pixel's row of `table` (classes, channels), or zeros where it is unlabelled. The identity
// gives one-hot targets, and a table of ones gives a mask.
Value look_up(Graph& graph, Value labels, Value table);

namespace ops {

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

// Its second output is the mean's divisor.
struct CrossEntropy {
  static constexpr std::string_view kName = "cross_entropy";

  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
};

// Takes the logits, the labels, and a factor per class: factor * (softmax - one-hot).
struct CrossEntropyGradient {
  static constexpr std::string_view kName = "cross_entropy_gradient";

  Types output_types(const Types& inputs) const;
  bool may_overwrite(size_t input) const { return input == 0; }
};

struct LookUp {
  static constexpr std::string_view kName = "look_up";

  Types output_types(const Types& inputs) const;
};

}  // namespace ops
}  // namespace delta
