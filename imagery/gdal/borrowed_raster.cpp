#include "imagery/gdal/borrowed_raster.h"

#include <fmt/format.h>
#include <gdal.h>

#include <algorithm>
#include <climits>
#include <limits>
#include <map>
#include <mutex>

#include "base/error.h"

namespace delta::imagery {
namespace {

// Names stand for the arrays, since a name that held an address could be typed by anyone.
std::mutex arrays_mutex;
std::map<std::string, PixelArray> arrays_by_name;

}  // namespace

BorrowedRaster::BorrowedRaster(const PixelArray& pixels) {
  const auto [values, bands, rows, columns] = pixels;
  const auto [shortest, longest] = std::minmax({bands, rows, columns});
  if (shortest < 1 || longest > INT_MAX || std::ssize(values) % bands != 0 ||
      std::ssize(values) / bands != rows * columns) {
    throw Error(
        fmt::format("an array of {} values cannot have the shape ({}, {}, {})", values.size(), bands, rows, columns),
        "give its bands, rows and columns, each at least 1");
  }
  start_gdal();
  const std::lock_guard lock(arrays_mutex);
  for (int number = 1; name_.empty() || arrays_by_name.contains(name_); ++number)
    name_ = fmt::format("ARRAY:{}", number);
  arrays_by_name[name_] = pixels;
}

BorrowedRaster::~BorrowedRaster() {
  const std::lock_guard lock(arrays_mutex);
  arrays_by_name.erase(name_);
}

GdalDataset open_borrowed(const std::filesystem::path& name) {
  const std::lock_guard lock(arrays_mutex);
  const auto found = arrays_by_name.find(name.native());
  if (found == arrays_by_name.end()) return nullptr;
  const auto [values, bands, rows, columns] = found->second;
  const GdalFailures failures;
  GdalDataset dataset(GDALCreate(GDALGetDriverByName("MEM"), "", static_cast<int>(columns), static_cast<int>(rows), 0,
                                 GDT_Float32, nullptr));
  failures.check_read(dataset != nullptr, name);
  for (int band = 0; band < bands; ++band) {
    std::string pointer = fmt::format("DATAPOINTER={}", fmt::ptr(&values[band * rows * columns]));
    char* options[] = {pointer.data(), nullptr};
    failures.check_read(GDALAddBand(dataset.get(), GDT_Float32, options) == CE_None, name);
    GDALSetRasterNoDataValue(GDALGetRasterBand(dataset.get(), band + 1), std::numeric_limits<double>::quiet_NaN());
  }
  return dataset;
}

}  // namespace delta::imagery
