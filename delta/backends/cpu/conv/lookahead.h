// Pixels that a kernel is about to read or write. A processor does not foresee the short rows of a patch, and would
// wait for each; handed to the products before, they arrive while it multiplies.
#pragma once

#include <algorithm>
#include <array>

#include "base/rounding.h"
#include "delta/backends/cpu/simd/conv_routines.h"

namespace delta::cpu {

class Lookahead {
 public:
  // `channels` floats of each pixel.
  void add(const float* first, Extent pixels, int64_t row_pitch, int64_t pixel_pitch, int64_t channels) {
    const bool is_dense = channels > pixel_pitch - kStretch;
    const int64_t runs = is_dense ? 1 : pixels.columns;
    const int64_t length = is_dense ? (pixels.columns - 1) * pixel_pitch + channels : channels;
    size_t end = end_;
    for (int64_t row = 0; row < pixels.rows; ++row) {
      for (int64_t run = 0; run < runs; ++run) {
        const float* start = first + row * row_pitch + run * pixel_pitch;
        for (int64_t at = 0; at < length && end < stretches_.size(); at += kStretch) stretches_[end++] = start + at;
      }
    }
    end_ = end;
  }

  void spread_over(int64_t products) { share_ = static_cast<size_t>(ceil_div(static_cast<int64_t>(end_), products)); }

  std::span<const float* const> next_share() {
    const size_t first = next_;
    next_ = std::min(end_, next_ + share_);
    return {stretches_.data() + first, next_ - first};
  }

 private:
  // Half a megabyte. More would push the first of it out of the second cache again.
  std::array<const float*, 2048> stretches_;
  size_t end_ = 0;
  size_t next_ = 0;
  size_t share_ = 0;
};

}  // namespace delta::cpu
