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

namespace ops {

struct Conv {
  static constexpr std::string_view kName = "conv";
  Sliding window;

  void attributes(Attributes& field) { window.attributes(field); }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return {WindowRule::Kind::sliding, window}; }
  double flops(const Types& inputs, const Types& outputs) const;
};

struct ConvTranspose {
  static constexpr std::string_view kName = "conv_transpose";
  Sliding window;
  // With a stride, several sizes convolve to the input's.
  Extent output;

  void attributes(Attributes& field);
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return {WindowRule::Kind::transposed, window}; }
  double flops(const Types& inputs, const Types& outputs) const;
};

// Takes the convolution's input and the gradient of its output.
struct ConvFilterGradient {
  static constexpr std::string_view kName = "conv_filter_gradient";
  Sliding window;

  void attributes(Attributes& field) { window.attributes(field); }
  Types output_types(const Types& inputs) const;
  double flops(const Types& inputs, const Types& outputs) const;
};

}  // namespace ops
}  // namespace delta
