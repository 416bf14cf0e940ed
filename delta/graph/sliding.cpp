#include "delta/graph/sliding.h"

#include <fmt/core.h>

#include "base/error.h"

namespace delta {

Sliding Sliding::padded(Padding padding, Extent input) const {
  const Extent covered = (ceil_div(input, stride) - 1) * stride + reach();
  const Extent total = padding == Padding::same ? max(covered - input, {}) : Extent{};
  return {size, stride, dilation, total / 2, total - total / 2};
}

Extent Sliding::output_extent(Extent input) const {
  DELTA_ASSERT(fits_in({1, 1}, min(size, min(stride, dilation))) && fits_in({}, min(before, after)));
  if (!fits_in(reach(), input + before + after)) {
    throw Error(fmt::format("needs an input of at least {}, but gets {}", to_string(reach()), to_string(input)),
                "use larger tiles, or 'padding: same'");
  }
  return (input + before + after - reach()) / stride + 1;
}

Attributes Sliding::attributes() const {
  return {{"size", size}, {"stride", stride}, {"dilation", dilation}, {"before", before}, {"after", after}};
}

AxisMap sliding_map(const Sliding& window, Axis axis, Extent image, Extent positions, bool back) {
  AxisMap map(positions[axis]);
  for (int64_t output = 0; output < positions[axis]; ++output) {
    for (int64_t tap = 0; tap < window.size[axis]; ++tap) {
      const int64_t source = window.position(axis, output, tap);
      if (source >= 0 && source < image[axis]) map[output].push_back({source, tap});
    }
  }
  return back ? transpose(map, image[axis]) : map;
}

AxisMap phase_map(const Sliding& window, Axis axis, bool transposed) {
  AxisMap phases(transposed ? window.stride[axis] : 1);
  for (int64_t tap = 0; tap < window.size[axis]; ++tap) {
    const int64_t offset = window.position(axis, 0, tap);
    const int64_t turns = floor_div(offset, std::ssize(phases));
    phases[offset - turns * std::ssize(phases)].push_back({transposed ? -turns : offset, tap});
  }
  return phases;
}

std::pair<int64_t, int64_t> source_range(const AxisMap& map) {
  std::pair<int64_t, int64_t> range{INT64_MAX, INT64_MIN};
  for (const std::vector<AxisTap>& taps : map) {
    for (const AxisTap& tap : taps) range = {std::min(range.first, tap.source), std::max(range.second, tap.source)};
  }
  return range;
}

AxisMap transpose(const AxisMap& map, int64_t inputs) {
  AxisMap transposed(inputs);
  for (int64_t output = 0; output < std::ssize(map); ++output) {
    for (const AxisTap& tap : map[output]) transposed[tap.source].push_back({output, tap.tap, tap.weight});
  }
  return transposed;
}

}  // namespace delta
