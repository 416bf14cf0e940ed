// Convolution of each channel with its own filter, which is (rows, columns, channels, 1), as in Keras.
#pragma once

#include "delta/graph/ops/convolution.h"

namespace delta {

Value depthwise_conv(Graph& graph, Value image, Value filter, const ConvOptions& options = {});

namespace ops {

struct Depthwise {
  static constexpr std::string_view kName = "depthwise";
  Sliding window;
  // Of the image that the window slides over.
  Extent input;
  // The data gradient: from the convolution's output to its input.
  bool transposed = false;

  void attributes(Attributes& field);
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const {
    return {transposed ? WindowRule::Kind::transposed : WindowRule::Kind::sliding, window};
  }
  double flops(const Types& inputs, const Types& outputs) const;
};

// Takes the convolution's input and the gradient of its output.
struct DepthwiseFilterGradient {
  static constexpr std::string_view kName = "depthwise_filter_gradient";
  Sliding window;

  void attributes(Attributes& field) { window.attributes(field); }
  Types output_types(const Types& inputs) const;
  double flops(const Types& inputs, const Types& outputs) const;
};

}  // namespace ops
}  // namespace delta
