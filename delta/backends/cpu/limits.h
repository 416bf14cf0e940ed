// What bounds a CPU kernel's speed: the work that it really does, and what this machine can do in a second.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

struct CpuPeaks {
  double flops_per_second = 0;  // of the register kernel, on matrices in the first cache
  double bytes_per_second = 0;  // of adding arrays that no cache holds, read and written
};

// Takes about a second.
CpuPeaks measure_cpu_peaks(int threads);

// For a convolution of transformed tiles, those of its products alone. Otherwise the operation's own count.
double cpu_flops(const Graph& graph, const Node& node);

}  // namespace delta
