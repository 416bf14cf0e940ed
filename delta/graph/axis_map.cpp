#include "delta/graph/axis_map.h"

namespace delta {

AxisMap sliding_map(const Sliding& window, Axis axis, int64_t inputs, int64_t outputs) {
  AxisMap map(outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t tap = 0; tap < window.size[axis]; ++tap) {
      const int64_t source = window.position(axis, output, tap);
      if (source >= 0 && source < inputs) map[output].push_back({source, tap});
    }
  }
  return map;
}

AxisMap transpose(const AxisMap& map, int64_t inputs) {
  AxisMap transposed(inputs);
  for (int64_t output = 0; output < std::ssize(map); ++output) {
    for (const AxisTap& tap : map[output]) transposed[tap.source].push_back({output, tap.tap, tap.weight});
  }
  return transposed;
}

}  // namespace delta
