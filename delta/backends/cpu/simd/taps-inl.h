// Max pooling, weighted sums of pixels and depthwise convolution, vectorised over channels.
// It is included once for each instruction set, so it has no guard.
#include <algorithm>

#include "base/rounding.h"
#include "delta/backends/cpu/simd/array_routines.h"
#include "delta/backends/cpu/simd/functions-inl.h"
#include "delta/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE {

// Calls `visit` with the offset of each pixel under the window at one output column.
template <class Visit>
HWY_INLINE void for_each_tap(const PoolRow& row, int64_t column, Visit visit) {
  const int64_t start = row.window.position(Axis::columns, column, 0);
  const int64_t first = std::max<int64_t>(start, 0) * row.channels;
  const int64_t end = std::min(start + row.window.size.columns, row.columns) * row.channels;
  const int64_t pitch = row.columns * row.channels;
  for (int64_t line = 0; line < row.rows * pitch; line += pitch) {
    for (int64_t offset = first; offset < end; offset += row.channels) visit(line + offset);
  }
}

template <class At>
HWY_INLINE Vector window_maximum(const PoolRow& row, int64_t column, const Normalizer& normalizer, At at) {
  Vector largest = splat(-__builtin_inff());
  for_each_tap(row, column,
               [&](int64_t tap) DELTA_LAMBDA { largest = hn::Max(largest, normalizer(at.get(row.image + tap))); });
  return largest;
}

inline void max_pool(const PoolRow& given, float* out) {
  const PoolRow row = given;
  for (int64_t column = 0; column < row.output_columns; ++column, out += row.channels) {
    cover_with_vectors(row.channels, [&](auto at) DELTA_LAMBDA {
      at.put(out, window_maximum(row, column, Normalizer(row.normalization, at), at));
    });
  }
}

inline void max_pool_gradient(const PoolRow& given, const float* incoming, float* gradient, int64_t first,
                              int64_t end) {
  const PoolRow row = given;
  for (int64_t column = 0; column < row.output_columns; ++column, incoming += row.channels) {
    for_each_vector(row.channels, [&](auto at) DELTA_LAMBDA {
      const Normalizer normalizer(row.normalization, at);
      const Vector largest = window_maximum(row, column, normalizer, at);
      Vector unclaimed = at.get(incoming);
      for_each_tap(row, column, [&](int64_t tap) DELTA_LAMBDA {
        const auto wins = normalizer(at.get(row.image + tap)) == largest;
        if (tap >= first && tap < end)
          at.put(gradient + tap, at.get(gradient + tap) + hn::IfThenElseZero(wins, unclaimed));
        unclaimed = hn::IfThenZeroElse(wins, unclaimed);
      });
    });
  }
}

HWY_INLINE void blend(std::span<const Blending::Term> terms, const float* from, int64_t count, float* to) {
  if (terms.size() == 2) {
    const Vector first_weight = splat(terms[0].weight);
    const Vector second_weight = splat(terms[1].weight);
    const float* first = from + terms[0].offset;
    const float* second = from + terms[1].offset;
    return cover_with_vectors(count, [&](auto at) DELTA_LAMBDA {
      at.put(to, fused(second_weight, at.get(second), first_weight * at.get(first)));
    });
  }
  cover_with_vectors(count, [&](auto at) DELTA_LAMBDA {
    Vector sum = zeros();
    for (const auto& [offset, weight] : terms) sum = fused(splat(weight), at.get(from + offset), sum);
    at.put(to, sum);
  });
}

inline void combine_pixels(const Blending& given, const float* from, float* to) {
  const auto [terms, starts, channels, roomy_pixels] = given;
  int64_t pixel = 0;
  // A whole vector is much quicker than a part, and what it spills is overwritten by the next pixels.
  for (; channels < kLanes && pixel < roomy_pixels; ++pixel) {
    blend({terms + starts[pixel], terms + starts[pixel + 1]}, from, kLanes, to + pixel * channels);
  }
  for (; pixel + 1 < std::ssize(starts); ++pixel) {
    blend({terms + starts[pixel], terms + starts[pixel + 1]}, from, channels, to + pixel * channels);
  }
}

inline void spread_pixels(const PixelCopy& given, Normalization normalization, const ops::Unary* activation,
                          Upcoming upcoming) {
  const PixelCopy copy = given;
  const auto spread = [&](auto change) DELTA_LAMBDA {
    for (int64_t pixel = 0; pixel < copy.pixels; ++pixel) {
      const float* from = copy.from + pixel * copy.from_pitch;
      float* to = copy.to + pixel * copy.to_pitch;
      cover_with_vectors(copy.channels, [&](auto at) DELTA_LAMBDA { store(change(at.get(from), at), to + at.index); });
    }
  };
  const auto normalized = [&](Vector x, auto at) DELTA_LAMBDA {
    return fused(x, at.get(normalization.scale), at.get(normalization.shift));
  };
  if (normalization.scale == nullptr) {
    spread([](Vector x, auto) DELTA_LAMBDA { return x; });
  } else if (normalization.relu) {
    spread([&](Vector x, auto at) DELTA_LAMBDA { return rectify(normalized(x, at)); });
  } else {
    spread(normalized);
  }
  if (activation == nullptr) return;
  // The gaps between pixels are cheaper to go through than to skip, unless they are large.
  const int64_t used = round_up(copy.channels, kLanes);
  const int64_t together = 4 * used >= 3 * copy.to_pitch ? copy.pixels : 1;
  for (int64_t pixel = 0; pixel < copy.pixels; pixel += together) {
    float* first = copy.to + pixel * copy.to_pitch;
    unary(activation->function, static_cast<float>(activation->parameter), first, first,
          (together - 1) * copy.to_pitch + used, upcoming);
  }
}

inline void depthwise(const DepthwiseLine& given, float* out, int64_t out_step) {
  const DepthwiseLine line = given;
  const Upcoming upcoming{line.upcoming, out + kDepthwisePixels * out_step};
  int64_t fetched = 0;
  for (int64_t first = 0; first < line.pixels; first += kDepthwisePixels) {
    cover_with_vectors(line.channels, [&](auto at) DELTA_LAMBDA {
      DELTA_UNROLL
      for (int64_t index = 0; index < kDepthwisePixels * kLanes; index += kBlock) fetch(upcoming, fetched + index);
      fetched += kDepthwisePixels * kLanes;
      Vector sums[kDepthwisePixels];
      DELTA_UNROLL
      for (Vector& sum : sums) sum = zeros();
      const int64_t start = first * line.step + at.index;
      for (const DepthwiseTap& tap : line.taps) {
        const Vector weight = load(tap.weights + at.index);
        const float* pixels = tap.pixels + start;
        DELTA_UNROLL
        for (int64_t i = 0; i < kDepthwisePixels; ++i) sums[i] = fused(load(pixels + i * line.step), weight, sums[i]);
      }
      const int64_t count = line.pixels - first;
      float* to = out + first * out_step;
      DELTA_UNROLL
      for (int64_t i = 0; i < kDepthwisePixels; ++i, to += out_step) {
        if (i == count) break;
        at.put(to, sums[i]);
      }
    });
  }
}

// Does `count` taps at once, which is at most kTaps.
template <int64_t kTaps>
void add_tap_products(const DepthwiseLine& line, const DepthwiseTap* taps, int64_t count, const float* incoming,
                      int64_t incoming_step) {
  if constexpr (kTaps > 1) {
    if (count < kTaps) return add_tap_products<kTaps - 1>(line, taps, count, incoming, incoming_step);
  }
  const int64_t step = line.step;
  for (int64_t channel = 0; channel < line.channels; channel += kLanes) {
    Vector sums[kTaps];
    DELTA_UNROLL
    for (Vector& sum : sums) sum = zeros();
    const float* next = incoming + channel;
    for (int64_t at = channel, end = channel + line.pixels * step; at < end; at += step, next += incoming_step) {
      const Vector gradient = load(next);
      DELTA_UNROLL
      for (int64_t i = 0; i < kTaps; ++i) sums[i] = fused(load(taps[i].pixels + at), gradient, sums[i]);
    }
    DELTA_UNROLL
    for (int64_t i = 0; i < kTaps; ++i) store(load(taps[i].weights + channel) + sums[i], taps[i].weights + channel);
  }
}

inline void depthwise_filter_gradient(const DepthwiseLine& line, const float* incoming, int64_t incoming_step) {
  // Each takes a general register for its pixels, of which x86 has few.
  constexpr int64_t kMostTaps = 9;
  for (std::span<const DepthwiseTap> left = line.taps; !left.empty();) {
    const int64_t count = ceil_div(std::ssize(left), ceil_div(std::ssize(left), kMostTaps));
    add_tap_products<kMostTaps>(line, left.data(), count, incoming, incoming_step);
    left = left.subspan(count);
  }
}

}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
