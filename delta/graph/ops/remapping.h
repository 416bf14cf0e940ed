// Operations in which each output pixel is a fixed weighted sum of input pixels, separately along rows and columns:
// padding, cropping, average pooling and resizing. They share one kernel, which also gives their gradients.
#pragma once

#include "delta/graph/axis_map.h"
#include "delta/graph/graph.h"

namespace delta {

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

namespace ops {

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

  void attributes(Attributes& field);
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const;
};

}  // namespace ops
}  // namespace delta
