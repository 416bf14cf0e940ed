// The CPU backend's own operations. Each does the work of several of the graph's, to move less memory. They come into
// being after differentiation, so they have no gradients.
#pragma once

#include "delta/backends/cpu/conv/algorithms.h"
#include "delta/backends/cpu/simd/routines.h"
#include "delta/graph/operation.h"
#include "delta/vm/backend.h"

namespace delta::cpu {

// What is done to an image as it is read. With any, its scale and its shift follow it among the node's inputs.
enum class Prelude { none, affine, affine_relu };

inline size_t input_count(Prelude prelude) { return prelude == Prelude::none ? 1 : 3; }

// `image` is the image's place among the call's inputs.
inline Normalization normalization_of(Prelude prelude, const KernelCall& call, size_t image) {
  if (prelude == Prelude::none) return {};
  return {call.in(image + 1), call.in(image + 2), prelude == Prelude::affine_relu};
}

// An image that is never stored: the concatenation of parts, each of which may be normalised and up-sampled.
struct VirtualImage {
  struct Part {
    Prelude prelude = Prelude::none;
    Extent repeat{1, 1};
  };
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

// Inputs: image, scale, shift.
struct AffineRelu {
  static constexpr std::string_view kName = "cpu_affine_relu";

  Types output_types(const Types& inputs) const { return {inputs[0]}; }
  bool may_overwrite(size_t input) const { return input == 0; }
};

// AffineSums of a gradient that has yet to go through the ReLU. Inputs: that gradient, image, scale, shift.
struct GatedSums {
  static constexpr std::string_view kName = "cpu_gated_sums";

  Types output_types(const Types& inputs) const { return {inputs[2], inputs[2]}; }
};

// Batch norm's input gradient, as ArrayRoutines::norm_gradient. Inputs: gradient, image, scale, shift, slope, offset.
struct NormGradient {
  static constexpr std::string_view kName = "cpu_norm_gradient";
  bool relu = false;

  void attributes(Attributes& field) { field("relu", relu); }
  Types output_types(const Types& inputs) const { return {inputs[0]}; }
  bool may_overwrite(size_t input) const { return input < 2; }
};

struct FusedPool {
  static constexpr std::string_view kName = "cpu_max_pool";
  Sliding window;
  Prelude prelude = Prelude::none;

  void attributes(Attributes& field);
  Types output_types(const Types& inputs) const;
};

// Inputs: the incoming gradient, the image's, and a gradient to add to if it accumulates.
struct FusedPoolGradient {
  static constexpr std::string_view kName = "cpu_max_pool_gradient";
  FusedPool pool;
  bool accumulates = false;

  void attributes(Attributes& field);
  Types output_types(const Types& inputs) const { return {inputs[1]}; }
  bool may_overwrite(size_t input) const { return input == 1 + input_count(pool.prelude); }
};

}  // namespace delta::cpu
