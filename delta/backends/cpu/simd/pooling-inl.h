// Max pooling and its gradient, vectorised over channels.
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

}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
