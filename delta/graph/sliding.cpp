#include "delta/graph/sliding.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/rounding.h"

namespace delta {

Sliding Sliding::padded(Padding padding, Extent input) const {
  Sliding result = *this;
  for (const Axis axis : kAxes) {
    const int64_t covered = (ceil_div(input[axis], stride[axis]) - 1) * stride[axis] + reach(axis);
    const int64_t total = padding == Padding::same ? std::max<int64_t>(covered - input[axis], 0) : 0;
    result.before[axis] = total / 2;
    result.after[axis] = total - total / 2;
  }
  return result;
}

Extent Sliding::output_extent(Extent input) const {
  Extent output;
  for (const Axis axis : kAxes) {
    DELTA_ASSERT(size[axis] > 0 && stride[axis] > 0 && dilation[axis] > 0 && before[axis] >= 0 && after[axis] >= 0);
    output[axis] = floor_div(input[axis] + before[axis] + after[axis] - reach(axis), stride[axis]) + 1;
    if (output[axis] < 1) {
      throw Error(fmt::format("needs an input of at least {}, but gets {}",
                              to_string(Extent{reach(Axis::rows), reach(Axis::columns)}), to_string(input)),
                  "use larger tiles, or 'padding: same'");
    }
  }
  return output;
}

void Sliding::attributes(Attributes& field) {
  field("size", size);
  field("stride", stride);
  field("dilation", dilation);
  field("before", before);
  field("after", after);
}

}  // namespace delta
