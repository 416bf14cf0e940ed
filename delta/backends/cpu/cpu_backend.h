// The tuned CPU backend. Its results do not depend on the number of threads.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "delta/vm/backend.h"

namespace delta {

// Those that this build has and this processor runs, the best first.
std::vector<std::string> cpu_instruction_sets();

// With the best instruction set, unless one is named.
std::shared_ptr<Backend> make_cpu_backend(int threads, const std::string& instruction_set = {});

// What this machine can do in a second, which bounds a kernel's speed.
struct CpuPeaks {
  double flops_per_second = 0;  // of the register kernel, on matrices in the first cache
  double bytes_per_second = 0;  // of adding arrays that no cache holds, read and written
};

// Takes about a second.
CpuPeaks measure_cpu_peaks(int threads);

// The work that a kernel really does. For a convolution of transformed tiles, that of its products alone. Otherwise the
// operation's own count.
double cpu_flops(const Graph& graph, const Node& node);

}  // namespace delta
