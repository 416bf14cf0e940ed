// The convolution kernels of each algorithm.
#pragma once

#include <memory>

#include "delta/backends/cpu/conv/images.h"

namespace delta::cpu {

Kernel direct_conv(const FusedConv& op, const Request& request);
Kernel direct_filter_gradient(const FusedFilterGradient& op, const Request& request);
Kernel tiled_conv(const FusedConv& op, const Request& request);
Kernel tiled_filter_gradient(const FusedFilterGradient& op, const Request& request);

// For a plan with a constructor (op, request, workspace) and run(call).
template <class Plan, class Op>
Kernel kernel_of(const Op& op, const Request& request) {
  Workspace workspace;
  const auto plan = std::make_shared<const Plan>(op, request, workspace);
  return {[plan](const KernelCall& call) { plan->run(call); }, workspace.bytes()};
}

}  // namespace delta::cpu
