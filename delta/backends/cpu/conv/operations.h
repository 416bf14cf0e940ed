// The CPU backend's own convolutions, which also do the work of the operations around them.
#pragma once

#include "delta/backends/cpu/conv/algorithms.h"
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

  size_t input_count() const;
  // These take the node's inputs, and the place of the first part among them.
  std::vector<int64_t> part_channels(const Types& inputs, size_t first) const;
  Shape shape(const Types& inputs, size_t first) const;
  void attributes(Attributes& field);
};

// What a convolution and the packing of its filter must agree on.
struct ConvForm {
  Sliding window;
  bool transposed = false;
  Algorithm algorithm = Algorithm::direct;
  // The channels of each output, if the result is split.
  std::vector<int64_t> output_parts;

  void attributes(Attributes& field);
};

// Rearranges a filter to [output block][tap or point][input channel][16].
struct PackFilter {
  static constexpr std::string_view kName = "cpu_pack_filter";
  ConvForm form;

  void attributes(Attributes& field) { form.attributes(field); }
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

  bool is_summed(size_t part) const;
  void attributes(Attributes& field);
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

  void attributes(Attributes& field);
  Types output_types(const Types& inputs) const;
  double flops(const Types& inputs, const Types& outputs) const;
};

}  // namespace delta::cpu
