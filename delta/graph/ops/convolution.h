// Convolution, its transpose and its filter gradient: three operations that give each other's gradients.
// All three see the filter as (rows, columns, channels of the convolution's input, channels of its output), which is
// Keras's layout for Conv2D and for Conv2DTranspose alike. A bias is an add().
#pragma once

#include <optional>

#include "delta/graph/graph.h"

namespace delta {

struct ConvOptions {
  Extent stride{1, 1};
  Extent dilation{1, 1};
  Padding padding = Padding::valid;
};

Value conv(Graph& graph, Value image, Value filter, const ConvOptions& options = {});
// The output has Keras's size: the input's times the stride, plus the filter's overhang if unpadded. With an
// `output_padding` it is the least size that would do, plus that.
Value conv_transpose(Graph& graph, Value image, Value filter, const ConvOptions& options = {},
                     std::optional<Extent> output_padding = {});
// Of each channel with its own filter, which is (rows, columns, channels, 1), as in Keras.
Value depthwise_conv(Graph& graph, Value image, Value filter, const ConvOptions& options = {});

// A multiplication and an addition for each weight, at each pixel of `positions`.
inline double convolution_flops(const TensorType& positions, const TensorType& filter) {
  return 2 * static_cast<double>(positions.shape.pixels()) * static_cast<double>(filter.shape.elements());
}

namespace ops {

struct Conv {
  static constexpr std::string_view kName = "conv";
  Sliding window;

  Attributes attributes() const { return window.attributes(); }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return {WindowRule::Kind::sliding, window}; }
  double flops(const Types& in, const Types& out) const { return convolution_flops(out[0], in[1]); }
};

struct ConvTranspose {
  static constexpr std::string_view kName = "conv_transpose";
  Sliding window;
  // With a stride, several sizes convolve to the input's.
  Extent output;

  Attributes attributes() const { return {window.attributes(), {"output", output}}; }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return {WindowRule::Kind::transposed, window}; }
  double flops(const Types& in, const Types&) const { return convolution_flops(in[0], in[1]); }
};

// Takes the convolution's input and the gradient of its output.
struct ConvFilterGradient {
  static constexpr std::string_view kName = "conv_filter_gradient";
  Sliding window;

  Attributes attributes() const { return window.attributes(); }
  Types output_types(const Types& inputs) const;
  double flops(const Types& in, const Types& out) const { return convolution_flops(in[1], out[0]); }
};

struct Depthwise {
  static constexpr std::string_view kName = "depthwise";
  Sliding window;
  // Of the image that the window slides over.
  Extent input;
  // The data gradient: from the convolution's output to its input.
  bool transposed = false;

  Attributes attributes() const { return {window.attributes(), {"input", input}, {"transposed", transposed}}; }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const {
    return {transposed ? WindowRule::Kind::transposed : WindowRule::Kind::sliding, window};
  }
  double flops(const Types& in, const Types& out) const { return convolution_flops((transposed ? in : out)[0], in[1]); }
};

// Takes the convolution's input and the gradient of its output.
struct DepthwiseFilterGradient {
  static constexpr std::string_view kName = "depthwise_filter_gradient";
  Sliding window;

  Attributes attributes() const { return window.attributes(); }
  Types output_types(const Types& inputs) const;
  double flops(const Types& in, const Types& out) const { return convolution_flops(in[1], out[0]); }
};

}  // namespace ops
}  // namespace delta
