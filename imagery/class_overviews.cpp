#include "imagery/class_overviews.h"

#include <cpl_conv.h>
#include <gdal.h>

#include <array>
#include <set>

#include "base/interrupt.h"
#include "base/rounding.h"
#include "imagery/gdal_dataset.h"

namespace delta::imagery {
namespace {

constexpr int64_t kCogTileSide = 512;
constexpr int64_t kSide = 256;

Window extent_of(GDALRasterBandH band) { return {0, 0, GDALGetRasterBandYSize(band), GDALGetRasterBandXSize(band)}; }

bool transfer(GDALRWFlag direction, GDALRasterBandH band, const Window& window, std::vector<int32_t>& values) {
  values.resize(window.area());
  const auto rows = static_cast<int>(window.rows);
  const auto columns = static_cast<int>(window.columns);
  return GDALRasterIO(band, direction, static_cast<int>(window.column), static_cast<int>(window.row), columns, rows,
                      values.data(), columns, rows, GDT_Int32, 0, 0) == CE_None;
}

// Nodata only if all four are.
int32_t most_common(const std::array<int32_t, 4>& values, int32_t nodata) {
  int32_t best = nodata;
  int64_t most = 0;
  for (const int32_t value : values) {
    const int64_t count = value == nodata ? 0 : std::ranges::count(values, value);
    if (count > most) best = value;
    most = std::max(most, count);
    if (most >= 2) break;
  }
  return best;
}

bool halve(GDALRasterBandH fine, GDALRasterBandH coarse, const Window& block, int32_t nodata) {
  const Window below =
      intersection({2 * block.row, 2 * block.column, 2 * block.rows, 2 * block.columns}, extent_of(fine));
  std::vector<int32_t> values;
  if (!transfer(GF_Read, fine, below, values)) return false;
  std::vector<int32_t> halved;
  for (int64_t row = 0; row < below.rows; row += 2) {
    const int32_t* upper = &values[row * below.columns];
    const int32_t* lower = row + 1 < below.rows ? upper + below.columns : upper;
    for (int64_t left = 0; left < below.columns; left += 2) {
      const int64_t right = std::min(left + 1, below.columns - 1);
      halved.push_back(most_common({upper[left], upper[right], lower[left], lower[right]}, nodata));
    }
  }
  return transfer(GF_Write, coarse, block, halved);
}

}  // namespace

void add_class_overviews(const std::filesystem::path& path, const std::filesystem::path& target,
                         const std::vector<Window>& written) {
  const NoSidecars no_sidecars;
  const CPLConfigOptionSetter sparse("SPARSE_OK_OVERVIEW", "YES", false);
  const CPLConfigOptionSetter fast("ZLEVEL_OVERVIEW", "1", false);
  const GdalFailures failures;
  GdalDataset dataset(GDALOpenEx(path.c_str(), GDAL_OF_RASTER | GDAL_OF_UPDATE, nullptr, nullptr, nullptr));
  failures.check_write(dataset != nullptr, target);
  GDALRasterBandH band = GDALGetRasterBand(dataset.get(), 1);
  const auto nodata = static_cast<int32_t>(GDALGetRasterNoDataValue(band, nullptr));
  std::vector<int> factors;
  for (int64_t side = std::max(extent_of(band).rows, extent_of(band).columns); side > kCogTileSide;
       side = ceil_div(side, int64_t{2})) {
    factors.push_back(2 << factors.size());
  }
  const auto levels = static_cast<int>(factors.size());
  failures.check_write(levels == 0 || GDALBuildOverviews(dataset.get(), "NONE", levels, factors.data(), 0, nullptr,
                                                         nullptr, nullptr) == CE_None,
                       target);

  GDALRasterBandH fine = band;
  for (int level = 0; level < levels; ++level) {
    GDALRasterBandH coarse = GDALGetOverview(band, level);
    std::set<std::pair<int64_t, int64_t>> corners;
    for (const Window& block : written) {
      corners.emplace(round_down(block.row / factors[level], kSide), round_down(block.column / factors[level], kSide));
    }
    for (const auto& [row, column] : corners) {
      throw_if_interrupted();
      failures.check_write(halve(fine, coarse, intersection({row, column, kSide, kSide}, extent_of(coarse)), nodata),
                           target);
    }
    fine = coarse;
  }
  dataset.reset();
  failures.check_write(true, target);
}

}  // namespace delta::imagery
