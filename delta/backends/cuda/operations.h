// The CUDA backend's own operations. They come into being after differentiation, so they have no gradients.
#pragma once

#include "delta/backends/cuda/device/chains.h"
#include "delta/compiler/passes.h"
#include "delta/graph/ops/all.h"

namespace delta::cuda {

// Pointwise steps in float32, on operands of any float type that repeat to `shape`.
struct Pointwise {
  static constexpr std::string_view kName = "cuda_pointwise";
  // What is made of the chain's values. Affine sums take their image as a further, last input.
  enum class Result { values, sum, affine_sums, moments };
  Shape shape;
  std::vector<Step> steps;
  Result result = Result::values;
  // Of each output.
  TensorType type;

  Attributes attributes() const;
  Types output_types(const Types&) const { return Types(result >= Result::affine_sums ? 2 : 1, type); }
  double flops(const Types&, const Types&) const { return static_cast<double>(shape.elements() * std::ssize(steps)); }
};

// One of a convolution's three products, on filters of [output][row][column][input].
struct LibraryConv {
  static constexpr std::string_view kName = "cuda_conv";
  // Their inputs: the image and the filter; the result's gradient and the filter; the image and the result's gradient.
  enum class Pass { forward, data, filter };
  Pass pass{};
  // Its padding is the same on both sides.
  Sliding window;
  Shape image;
  int64_t filters = 0;

  Shape filter() const { return {filters, window.size.rows, window.size.columns, image.channels()}; }
  Shape result() const { return Shape::image(image.batch(), window.output_extent(image.extent()), filters); }
  bool is_matrix_product() const;

  Attributes attributes() const;
  Types output_types(const Types& inputs) const;
  double flops(const Types&, const Types&) const { return convolution_flops({result()}, {filter()}); }
};

// From the graph's layout of a filter to the libraries', with zeros for further channels, or back.
struct Repack {
  static constexpr std::string_view kName = "cuda_repack";
  bool unpacks = false;
  TensorType type;

  Attributes attributes() const { return {{"unpacks", unpacks}, {"type", type}}; }
  Types output_types(const Types&) const { return {type}; }
};

// Adds channels of zeros, or takes the last ones off.
struct FitChannels {
  static constexpr std::string_view kName = "cuda_fit_channels";
  int64_t channels = 0;

  Attributes attributes() const { return {"channels", channels}; }
  Types output_types(const Types& inputs) const { return {inputs[0].with_channels(channels)}; }
};

// Which chains a Pointwise can do.
extern const ChainRules kChainRules;
// Leaves only operations that have kernels.
void lower(Graph& graph);

}  // namespace delta::cuda
