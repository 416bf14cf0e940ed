#include "imagery/maps/class_map.h"

#include <fmt/core.h>
#include <gdal.h>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

ClassMap::ClassMap(const std::filesystem::path& path)
    : path_(path), grid_(grid_of(read_raster_info(path))), dataset_(open_raster(path)) {
  if (GDALGetRasterCount(dataset_.get()) != 1 ||
      GDALDataTypeIsInteger(GDALGetRasterDataType(GDALGetRasterBand(dataset_.get(), 1))) == 0) {
    throw Error(fmt::format("'{}' is not a map of classes, which has one band of whole numbers", path.string()),
                "name the map that 'delta classify -o' wrote");
  }
}

std::string ClassMap::name_of(int64_t value) const {
  GDALRasterBandH band = GDALGetRasterBand(dataset_.get(), 1);
  const char* name = GDALGetMetadataItem(band, fmt::format("CLASS_{}", value).c_str(), nullptr);
  return name != nullptr ? name : fmt::format("class {}", value);
}

void ClassMap::read(const Window& window, std::vector<int64_t>& values, std::vector<uint8_t>& valid) const {
  values.resize(window.area());
  valid.resize(window.area());
  const auto read_band = [&](GDALRasterBandH band, void* target, GDALDataType type) {
    const GdalFailures failures;
    const auto columns = static_cast<int>(window.columns);
    const auto rows = static_cast<int>(window.rows);
    failures.check_read(GDALRasterIO(band, GF_Read, static_cast<int>(window.column), static_cast<int>(window.row),
                                     columns, rows, target, columns, rows, type, 0, 0) == CE_None,
                        path_);
  };
  GDALRasterBandH band = GDALGetRasterBand(dataset_.get(), 1);
  read_band(band, values.data(), GDT_Int64);
  read_band(GDALGetMaskBand(band), valid.data(), GDT_Byte);
}

std::optional<int64_t> ClassMap::at(int64_t row, int64_t column) const {
  std::vector<int64_t> values;
  std::vector<uint8_t> valid;
  read({row, column, 1, 1}, values, valid);
  return valid[0] != 0 ? std::optional(values[0]) : std::nullopt;
}

void ClassMap::scan(const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
  constexpr int64_t kPixelsAtOnce = 1 << 18;
  int block_columns = 0;
  int block_rows = 0;
  GDALGetBlockSize(GDALGetRasterBand(dataset_.get(), 1), &block_columns, &block_rows);
  const Size piece{std::max<int64_t>(kPixelsAtOnce / block_columns, 1), block_columns};
  Progress progress("reading the map", static_cast<double>(grid_.size.area()) / 1e6, "Mpx");
  std::vector<int64_t> values;
  std::vector<uint8_t> valid;
  for (const Window& window : cut_into_windows(whole(grid_.size), piece)) {
    throw_if_interrupted();
    read(window, values, valid);
    for (int64_t row = window.row, at = 0; row < window.end_row(); ++row) {
      for (int64_t column = window.column; column < window.end_column(); ++column, ++at) {
        if (valid[at] != 0) visit(row, column, values[at]);
      }
    }
    progress.advance(static_cast<double>(window.area()) / 1e6);
  }
}

}  // namespace delta::imagery
