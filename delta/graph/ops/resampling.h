// Changes of resolution: max pooling and nearest up-sampling.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

// Padding is ignored, not taken as zero.
Value max_pool(Graph& graph, Value image, Extent size, Extent stride, Padding padding = Padding::valid);
Value up_sample(Graph& graph, Value image, Extent factor);

namespace ops {

struct MaxPool {
  static constexpr std::string_view kName = "max_pool";
  Sliding window;

  void attributes(Attributes& field) { window.attributes(field); }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return {WindowRule::Kind::sliding, window}; }
};

// Takes the incoming gradient and the pooling's input. Of equal values, the first gets the gradient.
struct MaxPoolGradient {
  static constexpr std::string_view kName = "max_pool_gradient";
  Sliding window;

  void attributes(Attributes& field) { window.attributes(field); }
  Types output_types(const Types& inputs) const;
};

struct UpSample {
  static constexpr std::string_view kName = "up_sample";
  Extent factor;

  void attributes(Attributes& field) { field("factor", factor); }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return {WindowRule::Kind::transposed, {factor, factor}}; }
};

// Sums each block of pixels.
struct UpSampleGradient {
  static constexpr std::string_view kName = "up_sample_gradient";
  Extent factor;

  void attributes(Attributes& field) { field("factor", factor); }
  Types output_types(const Types& inputs) const;
};

}  // namespace ops
}  // namespace delta
