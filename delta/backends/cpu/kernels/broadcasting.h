// Arithmetic, repetition and sums for shapes that differ along any axes, line by line. Scalars and values per channel
// have faster kernels.
#pragma once

#include "delta/backends/cpu/kernels/context.h"

namespace delta::cpu {

Kernel binary_by_lines(const ops::Binary& op, const Request& request);
Kernel broadcast_by_lines(const Request& request);
Kernel sum_by_lines(const Request& request);

}  // namespace delta::cpu
