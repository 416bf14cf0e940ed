#include "ml/prediction/views.h"

#include <algorithm>

#include "base/error.h"
#include "base/shared_work.h"

namespace delta::ml {
namespace {

using imagery::Size;
using imagery::Window;

// Calls `visit(pixel of part, pixel of the turned image)`.
template <class Visit>
void for_each_pixel(Size size, Orientation view, const Window& part, Visit visit) {
  constexpr int64_t kTurnedInTask = 1 << 15;
  const Size turned = size_in_view(size, view);
  share_out_ranges(part.rows, ceil_div(kTurnedInTask, part.columns), [&](int64_t first, int64_t end) {
    for (int64_t row = part.row + first; row < part.row + end; ++row) {
      for (int64_t column = part.column; column < part.end_column(); ++column) {
        const int64_t down = view.transposed ? column : row;
        const int64_t across = view.transposed ? row : column;
        visit(part.index_of(row, column), (view.flipped_up_down ? turned.rows - 1 - down : down) * turned.columns +
                                              (view.flipped_left_right ? turned.columns - 1 - across : across));
      }
    }
  });
}

}  // namespace

std::vector<Orientation> views_for(const Footprint& footprint, bool may_transpose) {
  if (footprint.shrink.rows % 2 != 0 || footprint.shrink.columns % 2 != 0) {
    throw Error("--tta flips the imagery, which would move this network's output by a pixel, as it is not centred",
                "leave --tta out, or use a network whose output is smaller than its input by an even number");
  }
  const bool is_square =
      footprint.stride.rows == footprint.stride.columns && footprint.shrink.rows == footprint.shrink.columns;
  std::vector<Orientation> views;
  for (int index = 0; index < (may_transpose && is_square ? 8 : 4); ++index)
    views.push_back({(index & 4) != 0, (index & 1) != 0, (index & 2) != 0});
  return views;
}

Footprint for_all_views(Footprint footprint) {
  const int64_t halo =
      std::max({footprint.before.rows, footprint.before.columns, footprint.after.rows, footprint.after.columns});
  // A flipped output begins at its input's other end, which is off the stride by the shrinkage.
  const auto widened = [&](Axis axis) {
    const int64_t stride = footprint.stride[axis];
    const int64_t shrink = footprint.shrink[axis];
    return round_up(halo + (shrink > 0 ? shrink + stride : 0), stride);
  };
  footprint.before = footprint.after = {widened(Axis::rows), widened(Axis::columns)};
  return footprint;
}

Size size_in_view(Size size, Orientation view) { return view.transposed ? Size{size.columns, size.rows} : size; }

void turn_into_view(const float* upright, Size size, int64_t channels, Orientation view, float* turned) {
  for_each_pixel(size, view, whole(size), [&](int64_t from, int64_t to) {
    for (int64_t channel = 0; channel < channels; ++channel)
      turned[to * channels + channel] = upright[from * channels + channel];
  });
}

void add_from_view(const float* turned, Size size, int64_t channels, Orientation view, const Window& part, float share,
                   float* sums) {
  for_each_pixel(size, view, part, [&](int64_t to, int64_t from) {
    for (int64_t channel = 0; channel < channels; ++channel)
      sums[to * channels + channel] += share * turned[from * channels + channel];
  });
}

}  // namespace delta::ml
