// The convolution kernels of each algorithm.
#pragma once

#include "delta/backends/cpu/conv/images.h"

namespace delta::cpu {

void add_conv_kernels(Kernels& table);

Launch direct_conv(const FusedConv& op, Request& request);
Launch direct_filter_gradient(const FusedFilterGradient& op, Request& request);
Launch tiled_conv(const FusedConv& op, Request& request);
Launch tiled_filter_gradient(const FusedFilterGradient& op, Request& request);

}  // namespace delta::cpu
