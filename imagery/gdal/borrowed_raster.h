// Lets pixels in memory be opened by name, as a file is.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "imagery/gdal/gdal_dataset.h"

namespace delta::imagery {

struct PixelArray {
  std::span<const float> values;  // (band, row, column); NaN is nodata
  int64_t bands = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

// The values are not copied, so they must outlast this and all that is opened by its name.
class BorrowedRaster {
 public:
  // Throws unless the values have the stated shape.
  explicit BorrowedRaster(const PixelArray& pixels);
  ~BorrowedRaster();
  BorrowedRaster(const BorrowedRaster&) = delete;
  BorrowedRaster& operator=(const BorrowedRaster&) = delete;

  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

// For open_raster(). Null unless a BorrowedRaster has that name.
GdalDataset open_borrowed(const std::filesystem::path& name);

}  // namespace delta::imagery
