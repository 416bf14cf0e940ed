#include "imagery/grids/raster_limits.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/wording.h"

namespace delta::imagery {

void check_raster_size(const std::filesystem::path& name, Size size, int64_t bands) {
  constexpr int64_t kLongestSide = 100'000'000;
  constexpr int64_t kMostPixels = 10'000'000'000'000;
  constexpr int kMostBands = 10'000;
  if (std::max(size.rows, size.columns) <= kLongestSide && size.area() <= kMostPixels && bands <= kMostBands) return;
  throw Error(fmt::format("'{}' has {} of {}, which is over the limit of {} bands, {} pixels or {} on a side",
                          name.string(), count_of(bands, "band"), describe(size), format_count(kMostBands),
                          format_count(kMostPixels), format_count(kLongestSide)),
              "cut out the part that you need, as with gdal_translate -of VRT -projwin");
}

}  // namespace delta::imagery
