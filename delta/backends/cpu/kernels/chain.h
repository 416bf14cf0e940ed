// Pointwise operations and sums over pixels, done together on one run of pixels after another. What passes between
// them never leaves the first cache.
#pragma once

#include <optional>

#include "delta/backends/cpu/kernels/context.h"

namespace delta::cpu {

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

  void attributes(Attributes& field);
  Types output_types(const Types& inputs) const;
  double flops(const Types& inputs, const Types& outputs) const;
  bool may_overwrite(size_t input) const;
};

// Whether it sums over pixels, rather than giving a value for each.
bool is_summing(const Operation& op);

// The shape that an operation goes through as a step of a chain. Unset if it cannot be one.
std::optional<Shape> chained_shape(const Operation& op, const Types& inputs, const Types& outputs);

// Joins each such node to the first of its readers, if that is one too.
void join_chains(Graph& graph);

Kernel chain_kernel(const Chain& chain, const Request& request);
// For an operation that has a chained_shape().
Kernel single_step_kernel(const Operation& op, const Request& request);

}  // namespace delta::cpu
