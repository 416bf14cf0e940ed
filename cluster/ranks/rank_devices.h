// Which GPU a rank takes, and what the ranks must agree on.
#pragma once

#include <optional>
#include <vector>

#include "delta/backends/gpu.h"

namespace delta::ml {

// One of the `usable` ones, by the rank's place on its machine; none if there are none. All ranks must call it.
// `of_all` gets every rank's compute capability.
std::vector<Gpu> gpu_of_rank(const std::vector<Gpu>& usable, bool must_be_alone, std::vector<Gpu>& of_all);

// Says how many ranks and threads there are, and warns of cores that the launcher has left idle.
void describe_ranks(int threads);

}  // namespace delta::ml
