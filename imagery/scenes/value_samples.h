// Samples of a raster, from which to judge it as a whole.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "base/interrupt.h"
#include "imagery/grids/geometry.h"
#include "imagery/rasters/raster_info.h"
#include "imagery/scenes/scene.h"

namespace delta::imagery {

// Small windows that are spread over the raster, with the values that a Scene gives. There is an entry for each band.
std::vector<std::vector<Pixels>> sample_windows(const RasterInfo& info, const std::vector<int>& bands);

// The valid values of one band's windows, sorted.
std::vector<float> sorted_values(const std::vector<Pixels>& windows);

inline constexpr int64_t kSampleSide = 256;

// Calls `look` with squares until it has returned true for enough of them, or has had them all. Their order depends
// only on the size, so a judgement does not depend on which window was being read.
template <class Look>
void sample_squares(Size size, Look look) {
  constexpr int kEnough = 12;
  constexpr double kGoldenSection = 0.618034;
  const int64_t across = ceil_div(size.columns, kSampleSide);
  const int64_t count = across * ceil_div(size.rows, kSampleSide);
  auto step = static_cast<int64_t>(kGoldenSection * static_cast<double>(count));
  while (std::gcd(step, count) != 1) ++step;
  int found = 0;
  for (int64_t taken = 0, at = 0; taken < count && found < kEnough; ++taken, at = (at + step) % count) {
    throw_if_interrupted();
    const Window square{at / across * kSampleSide, at % across * kSampleSide, kSampleSide, kSampleSide};
    found += look(intersection(square, whole(size))) ? 1 : 0;
  }
}

}  // namespace delta::imagery
