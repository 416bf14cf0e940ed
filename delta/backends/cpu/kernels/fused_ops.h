// The CPU backend's own operations. Each does the work of several of the graph's, to move less memory. They come into
// being after differentiation, so they have no gradients.
#pragma once

#include <optional>

#include "delta/backends/cpu/simd/routines.h"
#include "delta/graph/ops/all.h"
#include "delta/vm/backend.h"

namespace delta::cpu {

// What is done to an image as it is read. With any, its scale and its shift follow it among the node's inputs.
enum class Prelude { none, affine, affine_relu };

inline Attributes describe(std::string_view key, Prelude prelude) {
  return {key, prelude, {"none", "affine", "affine_relu"}};
}
inline size_t input_count(Prelude prelude) { return prelude == Prelude::none ? 1 : 3; }

// From a channel on. `scale` is the scale's place among the call's inputs.
inline Normalization normalization_of(Prelude prelude, const KernelCall& call, size_t scale, int64_t channel = 0) {
  if (prelude == Prelude::none) return {};
  return {call.in(scale) + channel, call.in(scale + 1) + channel, prelude == Prelude::affine_relu};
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

  Attributes attributes() const { return {"relu", relu}; }
  Types output_types(const Types& inputs) const { return {inputs[0]}; }
  bool may_overwrite(size_t input) const { return input < 2; }
};

struct FusedPool {
  static constexpr std::string_view kName = "cpu_max_pool";
  Sliding window;
  Prelude prelude = Prelude::none;

  Attributes attributes() const { return {window.attributes(), describe("prelude", prelude)}; }
  Types output_types(const Types& inputs) const { return ops::MaxPool{window}.output_types({inputs[0]}); }
};

// Inputs: the incoming gradient, the image's, and a gradient to add to if it accumulates.
struct FusedPoolGradient {
  static constexpr std::string_view kName = "cpu_max_pool_gradient";
  FusedPool pool;
  bool accumulates = false;

  Attributes attributes() const { return {pool.attributes(), {"accumulates", accumulates}}; }
  Types output_types(const Types& inputs) const { return {inputs[1]}; }
  bool may_overwrite(size_t input) const { return input == 1 + input_count(pool.prelude); }
};

// A depthwise convolution, or its filter's gradient, that normalises and activates its image as it reads it.
// Inputs: those of the plain operation, then the prelude's scale and shift.
template <class Plain>
struct Prepared {
  Plain plain;
  Prelude prelude = Prelude::none;
  // After the prelude.
  std::optional<ops::Unary> activation;

  Attributes attributes() const {
    return {plain.attributes(), describe("prelude", prelude), activation ? activation->attributes() : Attributes{}};
  }
  Types output_types(const Types& inputs) const { return plain.output_types({inputs[0], inputs[1]}); }
  double flops(const Types& inputs, const Types& outputs) const { return plain.flops(inputs, outputs); }
};

struct FusedDepthwise : Prepared<ops::Depthwise> {
  static constexpr std::string_view kName = "cpu_depthwise";
};

struct FusedDepthwiseFilterGradient : Prepared<ops::DepthwiseFilterGradient> {
  static constexpr std::string_view kName = "cpu_depthwise_filter_gradient";
};

// Pointwise operations and sums over pixels, done together on one run of pixels after another. What passes between
// them never leaves the first cache.
struct Chain {
  static constexpr std::string_view kName = "cpu_chain";
  // Its inputs and steps together.
  static constexpr size_t kMostSlots = 48;

  struct Step {
    Operation op;
    // The chain's inputs are numbered first, and then its steps. No step reads a sum.
    std::vector<int64_t> operands;
  };
  int64_t input_count = 0;
  std::vector<Step> steps;
  // The steps whose outputs are the chain's, in order.
  std::vector<int64_t> results;

  // For each input and step.
  std::vector<Types> slot_types(const Types& inputs) const;
  // The last step that reads a slot, or -1.
  int64_t last_reader(int64_t slot) const;

  Attributes attributes() const;
  Types output_types(const Types& inputs) const;
  double flops(const Types& inputs, const Types& outputs) const {
    return static_cast<double>(steps.size()) * largest_element_count(inputs, outputs);
  }
  bool may_overwrite(size_t input) const;
};

// Whether it sums over pixels, rather than giving a value for each.
inline bool is_summing(const Operation& op) {
  return op.is<ops::Sum>() || op.is<ops::AffineSums>() || op.is<GatedSums>();
}

}  // namespace delta::cpu
