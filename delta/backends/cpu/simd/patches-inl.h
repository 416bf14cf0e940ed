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

// Calls `body(positions...)` for the channels of a block. A whole one is done in as few passes as the registers allow,
// so that a cache line is touched once.
template <class Body>
HWY_INLINE void for_each_pass(int64_t channels, Body body) {
  if constexpr (kLanes < kBlock) {
    if (channels == kBlock) {
      for (int64_t lane = 0; lane < kBlock; lane += 2 * kLanes) body(WholeVector{lane}, WholeVector{lane + kLanes});
      return;
    }
  }
  for_each_vector(channels, body);
}

// Some lanes of each pixel on their way into a patch.
template <class At, bool kNormalizes>
struct Incoming {
  HWY_INLINE Incoming(const BlockSource& source, At lanes)
      : at(lanes), end(source.end), normalizer(kNormalizes ? source.normalization : Normalization{}, lanes) {}

  HWY_INLINE void copy(const float* from, float* to) const {
    const Vector x = read_pixel(at, from, end);
    store(kNormalizes ? normalizer(x) : x, to + at.index);
  }

  At at;
  const float* end;
  Normalizer normalizer;
};

// Fills a patch that lies wholly inside the source. `origin` is in the repeated image, before it is cut.
template <class... Lanes>
HWY_INLINE void copy_pixels(const BlockSource& source, Extent origin, int64_t step, const Patch patch,
                            const Lanes... lanes) {
  const int64_t pitch = source.pixel_pitch;
  const int64_t row_pitch = source.row_pitch;
  const Extent repeat = source.repeat;
  const float* const pixels = source.pixels;
  for (int64_t line = 0; line < patch.extent.rows; ++line) {
    float* to = patch.pixels + line * patch.pitch * kBlock;
    const float* const end = to + patch.extent.columns * kBlock;
    if (repeat == Extent{1, 1}) {
      const float* from = pixels + (origin.rows + line) * row_pitch + origin.columns * pitch;
      for (; to != end; to += kBlock, from += step * pitch) (lanes.copy(from, to), ...);
      continue;
    }
    const float* from =
        pixels + (origin.rows + line) / repeat.rows * row_pitch + origin.columns / repeat.columns * pitch;
    for (int64_t copy = origin.columns % repeat.columns; to != end; to += kBlock) {
      (lanes.copy(from, to), ...);
      for (copy += step; copy >= repeat.columns; copy -= repeat.columns) from += pitch;
    }
  }
}

inline void gather(const BlockSource& source, Extent origin, int64_t column_step, const Patch& patch) {
  const auto [height, width] = patch.extent;
  const int64_t top = std::clamp<int64_t>(-origin.rows, 0, height);
  const int64_t bottom = std::clamp<int64_t>(source.extent.rows - origin.rows, top, height);
  const int64_t left = std::clamp<int64_t>(ceil_div(-origin.columns, column_step), 0, width);
  const int64_t right = std::clamp<int64_t>(ceil_div(source.extent.columns - origin.columns, column_step), left, width);
  const Patch inside{patch.pixels + (top * patch.pitch + left) * kBlock, {bottom - top, right - left}, patch.pitch};
  for (int64_t line = 0; line < height && inside.extent != patch.extent; ++line) {
    float* out = patch.pixels + line * patch.pitch * kBlock;
    clear_pixels(out, 0, line < top || line >= bottom ? right : left);
    clear_pixels(out, right, width);
  }
  if (inside.extent.area() == 0) return;

  const Extent first{source.offset.rows + origin.rows + top,
                     source.offset.columns + origin.columns + left * column_step};
  for_each_pass(source.channels, [&](auto... at) DELTA_LAMBDA {
    if (source.normalization.scale != nullptr) {
      copy_pixels(source, first, column_step, inside, Incoming<decltype(at), true>(source, at)...);
    } else {
      copy_pixels(source, first, column_step, inside, Incoming<decltype(at), false>(source, at)...);
    }
  });
}

// The bias and the ReLU, at one position.
struct Finisher {
  template <class At>
  HWY_INLINE Finisher(const float* biases, bool relu, At at)
      : bias(biases != nullptr ? at.get(biases) : zeros()), floor(splat(relu ? 0 : -__builtin_inff())) {}

  HWY_INLINE Vector operator()(Vector x) const {
    const Vector y = x + bias;
    return hn::IfThenZeroElse(y < floor, y);
  }

  Vector bias;
  Vector floor;
};

// Some lanes of each pixel on their way out of a patch.
template <class At, bool kMoments>
struct Outgoing {
  HWY_INLINE Outgoing(const Patch& patch, const BlockTarget& target, At lanes)
      : at(lanes),
        finish(target.bias, target.relu, at),
        pivot(finish(load(patch.pixels + at.index))),
        sums(zeros()),
        squares(zeros()) {}

  HWY_INLINE void copy(const float* from, float* to) {
    const Vector y = finish(load(from + at.index));
    at.put(to, y);
    if constexpr (kMoments) {
      sums = sums + (y - pivot);
      squares = fused(y - pivot, y - pivot, squares);
    }
  }
  HWY_INLINE void report(BlockMoments& moments) const {
    store(pivot, &moments.pivot[at.index]);
    store(sums, &moments.sums[at.index]);
    store(squares, &moments.squares[at.index]);
  }

  At at;
  Finisher finish;
  // Deviations from any one value keep the variance exact when the mean is large.
  Vector pivot;
  Vector sums;
  Vector squares;
};

template <class... Lanes>
HWY_INLINE void write_pixels(const Patch patch, const BlockTarget target, Lanes... lanes) {
  for (int64_t row = 0; row < patch.extent.rows; ++row) {
    const float* from = patch.pixels + row * patch.pitch * kBlock;
    float* to = target.pixels + row * target.row_pitch;
    for (int64_t column = 0; column < patch.extent.columns; ++column, from += kBlock, to += target.pixel_pitch) {
      (lanes.copy(from, to), ...);
    }
  }
  if (target.moments != nullptr) (lanes.report(*target.moments), ...);
}

inline void scatter(const Patch& patch, const BlockTarget& target) {
  for_each_pass(target.channels, [&](auto... at) DELTA_LAMBDA {
    if (target.moments != nullptr) {
      write_pixels(patch, target, Outgoing<decltype(at), true>(patch, target, at)...);
    } else {
      write_pixels(patch, target, Outgoing<decltype(at), false>(patch, target, at)...);
    }
  });
}

inline void transpose_block(const float* from, int64_t row_pitch, Extent extent, float* to) {
  Extent done;
#if HWY_TARGET != HWY_SCALAR
  // Squares of four are the largest that every instruction set shuffles quickly.
  constexpr hn::FixedTag<float, 4> kFour;
  done = {extent.rows / 4 * 4, extent.columns / 4 * 4};
  for (int64_t row = 0; row < done.rows; row += 4) {
    for (int64_t column = 0; column < done.columns; column += 4) {
      const auto line = [&](int64_t i) DELTA_LAMBDA { return hn::LoadU(kFour, from + (row + i) * row_pitch + column); };
      const auto low_even = hn::InterleaveLower(kFour, line(0), line(2));
      const auto low_odd = hn::InterleaveLower(kFour, line(1), line(3));
      const auto high_even = hn::InterleaveUpper(kFour, line(0), line(2));
      const auto high_odd = hn::InterleaveUpper(kFour, line(1), line(3));
      float* out = to + column * kBlock + row;
      hn::StoreU(hn::InterleaveLower(kFour, low_even, low_odd), kFour, out);
      hn::StoreU(hn::InterleaveUpper(kFour, low_even, low_odd), kFour, out + kBlock);
      hn::StoreU(hn::InterleaveLower(kFour, high_even, high_odd), kFour, out + 2 * kBlock);
      hn::StoreU(hn::InterleaveUpper(kFour, high_even, high_odd), kFour, out + 3 * kBlock);
    }
  }
#endif
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t column = row < done.rows ? done.columns : 0; column < extent.columns; ++column) {
      to[column * kBlock + row] = from[row * row_pitch + column];
    }
  }
}

}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
