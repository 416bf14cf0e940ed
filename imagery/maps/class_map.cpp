#include "imagery/maps/class_map.h"

#include <fmt/core.h>
#include <gdal.h>

#include <charconv>
#include <string_view>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "imagery/rasters/gdal_reading.h"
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

std::map<int64_t, std::string> ClassMap::legend() const {
  std::map<int64_t, std::string> names;
  for (char** item = GDALGetMetadata(GDALGetRasterBand(dataset_.get(), 1), nullptr); item && *item; ++item) {
    const std::string_view text = *item;
    constexpr std::string_view kFront = "CLASS_";
    if (!text.starts_with(kFront)) continue;
    int64_t value = 0;
    const auto [end, fault] = std::from_chars(text.data() + kFront.size(), text.data() + text.size(), value);
    if (fault == std::errc() && *end == '=') names[value] = end + 1;
  }
  return names;
}

void ClassMap::read(const Window& window, std::vector<int64_t>& values, std::vector<uint8_t>& valid) const {
  values.resize(window.area());
  valid.resize(window.area());
  GDALRasterBandH band = GDALGetRasterBand(dataset_.get(), 1);
  const GdalFailures failures;
  failures.check_read(read_band(band, window, GDT_Int64, values.data()) &&
                          read_band(GDALGetMaskBand(band), window, GDT_Byte, valid.data()),
                      path_);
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
