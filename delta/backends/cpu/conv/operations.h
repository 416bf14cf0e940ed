// The CPU backend's own convolutions, which also do the work of the operations around them.
#pragma once

#include <algorithm>

#include "delta/backends/cpu/conv/geometry.h"
#include "delta/backends/cpu/kernels/context.h"
#include "delta/backends/cpu/kernels/fused_ops.h"

namespace delta::cpu {

// An image that is never stored: the concatenation of parts, each of which may be normalised, up-sampled and
// cropped.
struct VirtualImage {
  struct Part {
    Prelude prelude = Prelude::none;
    Extent repeat{1, 1};
    // Where the image starts in the up-sampled part.
    Extent offset;
  };
  Extent extent;
  std::vector<Part> parts{{}};

  // Where each part's inputs start among the node's, if the image's start at `first`; and last, where they end.
  std::vector<size_t> input_places(size_t first) const;
  size_t input_count() const { return input_places(0).back(); }
  std::vector<int64_t> part_channels(const Types& inputs, size_t first) const;
  Shape shape(const Types& inputs, size_t first) const;
  Attributes attributes() const;
};

// What a convolution and the packing of its filter must agree on.
struct ConvForm {
  Sliding window;
  bool transposed = false;
  Algorithm algorithm = Algorithm::direct;
  // The channels of each output, if the result is split.
  std::vector<int64_t> output_parts;

  Attributes attributes() const {
    return {describe(algorithm), {"transposed", transposed}, window.attributes(), {"channels", output_parts}};
  }
};

// Rearranges a filter to [output block][tap or point][input channel][16].
struct PackFilter {
  static constexpr std::string_view kName = "cpu_pack_filter";
  ConvForm form;

  Attributes attributes() const { return form.attributes(); }
  Types output_types(const Types& inputs) const;
};

// Inputs: the filter (packed, once lowered), the image's, and the bias if there is one.
// Outputs: the parts of the result, then its mean and variance if wanted.
struct FusedConv {
  static constexpr std::string_view kName = "cpu_conv";
  ConvForm form;
  Extent output;
  VirtualImage image;
  bool bias = false;
  bool relu = false;
  bool moments = false;
  // The parts that are given as sums of 2x2 pixels, which is the gradient of doubling. For Winograd's algorithms.
  std::vector<int64_t> summed_parts;

  bool is_summed(size_t part) const { return std::ranges::count(summed_parts, static_cast<int64_t>(part)) > 0; }
  Attributes attributes() const;
  Types output_types(const Types& inputs) const;
  double flops(const Types& inputs, const Types& outputs) const;
};

// Inputs: those of the convolution's input, then those of its output's gradient.
struct FusedFilterGradient {
  static constexpr std::string_view kName = "cpu_filter_gradient";
  Sliding window;
  Algorithm algorithm = Algorithm::direct;
  VirtualImage image;
  VirtualImage incoming;

  Attributes attributes() const {
    return {describe(algorithm), window.attributes(), image.attributes(), incoming.attributes()};
  }
  Types output_types(const Types& inputs) const;
  double flops(const Types& inputs, const Types& outputs) const;
};

// Their kernels, of each algorithm.
void add_conv_kernels(Kernels& table);
Launch direct_conv(const FusedConv& op, Request& request);
Launch direct_filter_gradient(const FusedFilterGradient& op, Request& request);
Launch tiled_conv(const FusedConv& op, Request& request);
Launch tiled_filter_gradient(const FusedFilterGradient& op, Request& request);

}  // namespace delta::cpu
