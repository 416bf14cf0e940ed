// Moves pixels between tensors and patches. All that is fused into a convolution happens here, on the way: padding,
// up-sampling and normalisation going in; bias, ReLU and statistics coming out.
#if defined(DELTA_PATCHES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DELTA_PATCHES_INL_H
#undef DELTA_PATCHES_INL_H
#else
#define DELTA_PATCHES_INL_H
#endif

#include <algorithm>

#include "base/rounding.h"
#include "delta/backends/cpu/simd/conv_routines.h"
#include "delta/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE {

HWY_INLINE void clear_pixels(float* pixels, int64_t first, int64_t end) {
  for (int64_t index = first * kBlock; index < end * kBlock; index += kLanes) store(zeros(), pixels + index);
}

HWY_INLINE Vector read_pixel(WholeVector at, const float* pixel, const float*) { return at.get(pixel); }

// Reading on into the next pixel and masking is much quicker than a partial load, where the tensor goes on.
HWY_INLINE Vector read_pixel(PartialVector at, const float* pixel, const float* end) {
  if (end - pixel < at.index + kLanes) return at.get(pixel);
  return hn::IfThenElseZero(hn::FirstN(kTag, at.count), load(pixel + at.index));
}

// Copies `count` pixels of one stored row, from the repeated row's `column` on.
template <class Change>
HWY_INLINE void gather_row(const BlockSource& source, const float* row, int64_t column, int64_t step, int64_t count,
                           float* out, Change change) {
  const int64_t repeat = source.repeat.columns;
  const int64_t pitch = source.pixel_pitch;
  const float* const end = source.end;
  for_each_vector(source.channels, [&](auto at) DELTA_LAMBDA {
    const auto changed = change(at);
    float* to = out + at.index;
    if (repeat == 1) {
      for (int64_t i = 0, from = column * pitch; i < count; ++i, from += step * pitch, to += kBlock) {
        store(changed(read_pixel(at, row + from, end)), to);
      }
      return;
    }
    for (int64_t i = 0, from = column / repeat * pitch, copy = column % repeat; i < count; ++i, to += kBlock) {
      store(changed(read_pixel(at, row + from, end)), to);
      for (copy += step; copy >= repeat; copy -= repeat) from += pitch;
    }
  });
}

inline void gather(const BlockSource& source, Extent origin, int64_t column_step, const Patch& patch) {
  const int64_t width = patch.extent.columns;
  const int64_t beyond = source.stored.columns * source.repeat.columns - origin.columns;
  const int64_t first = std::clamp<int64_t>(ceil_div(-origin.columns, column_step), 0, width);
  const int64_t end = std::clamp<int64_t>(ceil_div(beyond, column_step), first, width);
  const int64_t column = origin.columns + first * column_step;

  for (int64_t line = 0; line < patch.extent.rows; ++line) {
    float* out = patch.pixels + line * patch.pitch * kBlock;
    const int64_t row = origin.rows + line;
    if (row < 0 || row >= source.stored.rows * source.repeat.rows) {
      clear_pixels(out, 0, width);
      continue;
    }
    clear_pixels(out, 0, first);
    clear_pixels(out, end, width);
    const int64_t stored_row = source.repeat.rows == 1 ? row : row / source.repeat.rows;
    const float* pixels = source.pixels + stored_row * source.stored.columns * source.pixel_pitch;
    const auto copy = [&](auto change) DELTA_LAMBDA {
      gather_row(source, pixels, column, column_step, end - first, out + first * kBlock, change);
    };
    if (source.normalization.scale != nullptr) {
      copy([&](auto at) DELTA_LAMBDA { return Normalizer(source.normalization, at); });
    } else {
      copy([](auto) DELTA_LAMBDA { return [](Vector x) DELTA_LAMBDA { return x; }; });
    }
  }
}

template <bool kMoments>
HWY_INLINE void scatter_block(const Patch patch, const BlockTarget target) {
  const Vector floor = splat(target.relu ? 0 : -__builtin_inff());
  for_each_vector(target.channels, [&](auto at) DELTA_LAMBDA {
    const Vector bias = target.bias != nullptr ? at.get(target.bias) : zeros();
    const auto finished = [&](const float* pixel) DELTA_LAMBDA {
      const Vector y = load(pixel + at.index) + bias;
      return hn::IfThenZeroElse(y < floor, y);
    };
    // Deviations from any one value keep the variance exact when the mean is large.
    const Vector pivot = finished(patch.pixels);
    Vector sums = zeros();
    Vector squares = zeros();
    for (int64_t row = 0; row < patch.extent.rows; ++row) {
      const float* from = patch.pixels + row * patch.pitch * kBlock;
      float* to = target.pixels + row * target.row_pitch;
      for (int64_t column = 0; column < patch.extent.columns; ++column, from += kBlock, to += target.pixel_pitch) {
        const Vector y = finished(from);
        at.put(to, y);
        if constexpr (kMoments) {
          sums = sums + (y - pivot);
          squares = fused(y - pivot, y - pivot, squares);
        }
      }
    }
    if constexpr (kMoments) {
      store(pivot, &target.moments->pivot[at.index]);
      store(sums, &target.moments->sums[at.index]);
      store(squares, &target.moments->squares[at.index]);
    }
  });
}

inline void scatter(const Patch& patch, const BlockTarget& target) {
  target.moments != nullptr ? scatter_block<true>(patch, target) : scatter_block<false>(patch, target);
}

}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
