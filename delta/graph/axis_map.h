// Which input positions along one axis each output position is made from. Kernels plan their loops with it.
#pragma once

#include <vector>

#include "delta/graph/sliding.h"

namespace delta {

struct AxisTap {
  int64_t source = 0;
  int64_t tap = 0;  // its place in the window
  double weight = 1;
};

// By output position.
using AxisMap = std::vector<std::vector<AxisTap>>;

// Taps in the padding are left out.
AxisMap sliding_map(const Sliding& window, Axis axis, int64_t inputs, int64_t outputs);

// The map of the gradient: from the outputs back to the `inputs`.
AxisMap transpose(const AxisMap& map, int64_t inputs);

}  // namespace delta
