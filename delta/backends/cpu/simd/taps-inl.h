// Weighted sums of pixels and depthwise convolution, vectorised over channels.
#if defined(DELTA_TAPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DELTA_TAPS_INL_H
#undef DELTA_TAPS_INL_H
#else
#define DELTA_TAPS_INL_H
#endif

#include "delta/backends/cpu/simd/array_routines.h"
#include "delta/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE {

inline void combine_pixels(std::span<const std::vector<AxisTap>> map, const float* from, int64_t channels, float* to) {
  for (const std::vector<AxisTap>& own : map) {
    const std::span<const AxisTap> taps = own;
    for_each_vector(channels, [&](auto at) DELTA_LAMBDA {
      Vector sum = zeros();
      for (const AxisTap& tap : taps)
        sum = fused(splat(static_cast<float>(tap.weight)), at.get(from + tap.source * channels), sum);
      at.put(to, sum);
    });
    to += channels;
  }
}

inline void depthwise(const DepthwiseRow& given, const float* filter, float* out) {
  const DepthwiseRow row = given;
  for (const std::vector<AxisTap>& own : row.columns) {
    const std::span<const AxisTap> columns = own;
    for_each_vector(row.channels, [&](auto at) DELTA_LAMBDA {
      Vector sum = zeros();
      for (const AxisTap& line : row.rows) {
        const float* pixels = row.image + line.source * row.line_size;
        const float* weights = filter + line.tap * row.filter_line_size;
        // A sum for each row keeps the chains of additions short.
        Vector part = zeros();
        for (const AxisTap& column : columns) {
          part =
              fused(at.get(pixels + column.source * row.channels), at.get(weights + column.tap * row.channels), part);
        }
        sum = sum + part;
      }
      at.put(out, sum);
    });
    out += row.channels;
  }
}

inline void depthwise_filter_gradient(const DepthwiseRow& given, const float* incoming, float* sums) {
  const DepthwiseRow row = given;
  for (const std::vector<AxisTap>& own : row.columns) {
    const std::span<const AxisTap> columns = own;
    for_each_vector(row.channels, [&](auto at) DELTA_LAMBDA {
      const Vector gradient = at.get(incoming);
      for (const AxisTap& line : row.rows) {
        const float* pixels = row.image + line.source * row.line_size;
        for (const AxisTap& column : columns) {
          float* sum = sums + line.tap * row.filter_line_size + column.tap * row.channels;
          at.put(sum, fused(at.get(pixels + column.source * row.channels), gradient, at.get(sum)));
        }
      }
    });
    incoming += row.channels;
  }
}

}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
