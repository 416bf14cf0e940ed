// Operations that move whole pixels: pooling, up-sampling, resizing, padding and cropping, and joining or splitting
// images along their channels.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

// Padding is ignored, not taken as zero.
Value max_pool(Graph& graph, Value image, Extent size, Extent stride, Padding padding = Padding::valid);
Value up_sample(Graph& graph, Value image, Extent factor);

// `reflect` does not repeat the edge pixel, and `symmetric` does.
// `bilinear_corners` aligns the centres of the corner pixels, as PyTorch's align_corners does.
enum class Remapping { zeros, reflect, symmetric, average, bilinear, nearest, bilinear_corners };

// `fill` is zeros, reflect or symmetric. Negative amounts crop.
Value pad(Graph& graph, Value image, Extent before, Extent after, Remapping fill = Remapping::zeros);
// Padding is ignored, not taken as zero.
Value average_pool(Graph& graph, Value image, Extent size, Extent stride, Padding padding = Padding::valid);
// Bilinear and nearest align the images' edges, as TensorFlow 2 does.
Value up_sample_bilinear(Graph& graph, Value image, Extent factor);
Value resize(Graph& graph, Value image, Extent size, Remapping method);

// If `image` has just been padded with zeros, gives its padding to the unpadded `window` and returns the image before.
Value absorb_padding(const Graph& graph, Value image, Sliding& window);

Value concatenate(Graph& graph, std::vector<Value> images);
std::vector<Value> split(Graph& graph, Value image, const std::vector<int64_t>& channels);

namespace ops {

struct MaxPool {
  static constexpr std::string_view kName = "max_pool";
  Sliding window;

  Attributes attributes() const { return window.attributes(); }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return {WindowRule::Kind::sliding, window}; }
};

// Takes the incoming gradient and the pooling's input. Of equal values, the first gets the gradient.
struct MaxPoolGradient {
  static constexpr std::string_view kName = "max_pool_gradient";
  Sliding window;

  Attributes attributes() const { return window.attributes(); }
  Types output_types(const Types& inputs) const;
};

struct UpSample {
  static constexpr std::string_view kName = "up_sample";
  Extent factor;

  Attributes attributes() const { return {"factor", factor}; }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return {WindowRule::Kind::transposed, {factor, factor}}; }
};

// Sums each block of pixels.
struct UpSampleGradient {
  static constexpr std::string_view kName = "up_sample_gradient";
  Extent factor;

  Attributes attributes() const { return {"factor", factor}; }
  Types output_types(const Types& inputs) const;
};

// Each output pixel is a fixed weighted sum of input pixels, separately along rows and columns. So padding, cropping,
// average pooling and resizing share one kernel, which also gives their gradients.
struct Remap {
  static constexpr std::string_view kName = "remap";
  Remapping kind{};
  // Padding has its amounts here, pooling its window, and up-sampling its factor as the stride.
  Sliding window;
  Extent input;
  Extent output;
  // The output's size is given, and does not follow the input's.
  bool to_fixed_size = false;
  // The gradient: from `output` to `input`.
  bool transposed = false;

  AxisMap map(Axis axis) const;

  Attributes attributes() const;
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const;
};

struct Concatenate {
  static constexpr std::string_view kName = "concatenate";

  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return WindowRule::pointwise(); }
};

// One output for each run of channels.
struct Split {
  static constexpr std::string_view kName = "split";
  std::vector<int64_t> channels;

  Attributes attributes() const { return {"channels", channels}; }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return WindowRule::pointwise(); }
};

}  // namespace ops
}  // namespace delta
