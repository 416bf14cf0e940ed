// How a convolution's output is shared among threads. It is cut into items, which are pieces or bundles of them, and
// into groups of channels. No way of sharing these changes the result, so it may follow the number of threads.
#pragma once

#include "delta/backends/cpu/conv/geometry.h"
#include "delta/backends/cpu/kernels/context.h"

namespace delta::cpu {

// Output blocks that are computed before any is written.
inline constexpr int64_t kMostGroupBlocks = 4;

struct ConvTask {
  int64_t first_item;
  int64_t end_item;
  std::vector<Blocks> groups;
};

// The items whose statistics are added up together, which one task must do in order. It depends on shapes alone.
Division summing_units(int64_t items);

// Tasks begin long, so that most items know their successor and can fetch it ahead, and end short, so that the threads
// finish together. With too few items, they take only some of the channels each. No group spans two of the `runs`.
std::vector<ConvTask> conv_tasks(const Division& units, const std::vector<Blocks>& runs, int threads);

}  // namespace delta::cpu
