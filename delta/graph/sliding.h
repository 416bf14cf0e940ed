// The geometry of a window that slides over an image, as in convolution and pooling.
#pragma once

#include <utility>
#include <vector>

#include "delta/graph/attributes.h"
#include "delta/tensor/shape.h"

namespace delta {

enum class Padding { valid, same };

// A rectangle of pixels.
struct Region {
  Extent first;
  Extent end;

  Extent extent() const { return end - first; }
  bool is_empty() const { return !fits_in(first + 1, end); }
  bool operator==(const Region&) const = default;
};

inline Region overlap(const Region& a, const Region& b) { return {max(a.first, b.first), min(a.end, b.end)}; }
inline Region hull(const Region& a, const Region& b) { return {min(a.first, b.first), max(a.end, b.end)}; }

struct Sliding {
  Extent size{1, 1};
  Extent stride{1, 1};
  Extent dilation{1, 1};
  Extent before{0, 0};
  Extent after{0, 0};

  // Pixels from the first tap to the last.
  Extent reach() const { return (size - 1) * dilation + 1; }
  int64_t reach(Axis axis) const { return reach()[axis]; }
  // The input pixel under the first tap, for this output pixel. It may lie in the padding.
  Extent start(Extent output) const { return output * stride - before; }
  // The input pixels under the window at all these outputs.
  Region covered(const Region& outputs) const { return {start(outputs.first), start(outputs.end - 1) + reach()}; }
  // The position of any tap, along one axis.
  int64_t position(Axis axis, int64_t output, int64_t tap) const {
    return output * stride[axis] + tap * dilation[axis] - before[axis];
  }

  // With Keras's padding for an input of this extent: an odd pixel goes after.
  Sliding padded(Padding padding, Extent input) const;
  // Throws Error when the input is smaller than the window.
  Extent output_extent(Extent input) const;

  Attributes attributes() const;
};

struct AxisTap {
  int64_t source = 0;
  int64_t tap = 0;  // its place in the window
  double weight = 1;
};

// For each output position along one axis, the input positions that it is made from. Kernels plan their loops with it.
using AxisMap = std::vector<std::vector<AxisTap>>;

// From an image to the positions of the window over it, or `back`. Taps in the padding are left out.
AxisMap sliding_map(const Sliding& window, Axis axis, Extent image, Extent positions, bool back = false);

// A transposed window's outputs take turns among as many phases as its stride, so that no zeros are multiplied. An
// ordinary one has a single phase. This gives each phase's taps, with the sources of its first output.
AxisMap phase_map(const Sliding& window, Axis axis, bool transposed);
// The lowest and the highest.
std::pair<int64_t, int64_t> source_range(const AxisMap& map);

// The map of the gradient: from the outputs back to the `inputs`.
AxisMap transpose(const AxisMap& map, int64_t inputs);

}  // namespace delta
