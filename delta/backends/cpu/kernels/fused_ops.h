// The CPU backend's own operations. Each does the work of several of the graph's, to move less memory. They come into
// being after differentiation, so they have no gradients.
#pragma once

#include <array>

#include "delta/backends/cpu/simd/routines.h"
#include "delta/graph/operation.h"
#include "delta/vm/backend.h"

namespace delta::cpu {

// What is done to an image as it is read. With any, its scale and its shift follow it among the node's inputs.
enum class Prelude { none, affine, affine_relu };
inline constexpr std::array<std::string_view, 3> kPreludes = {"none", "affine", "affine_relu"};

inline size_t input_count(Prelude prelude) { return prelude == Prelude::none ? 1 : 3; }

// `image` is the image's place among the call's inputs.
inline Normalization normalization_of(Prelude prelude, const KernelCall& call, size_t image) {
  if (prelude == Prelude::none) return {};
  return {call.in(image + 1), call.in(image + 2), prelude == Prelude::affine_relu};
}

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
