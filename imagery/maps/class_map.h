// Reads a finished map of classes, delta's or another program's.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "imagery/gdal/gdal_dataset.h"
#include "imagery/grids/grid_mapping.h"

namespace delta::imagery {

class ClassMap {
 public:
  // Refuses all but one band of whole numbers.
  explicit ClassMap(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const Grid& grid() const { return grid_; }
  std::string name_of(int64_t value) const;
  // The names that the file holds, by value. Some may be of classes that no pixel has.
  std::map<int64_t, std::string> legend() const;

  // Unset for nodata.
  std::optional<int64_t> at(int64_t row, int64_t column) const;
  // Visits each pixel that has a class, always in the same order.
  void scan(const std::function<void(int64_t row, int64_t column, int64_t value)>& visit) const;

 private:
  void read(const Window& window, std::vector<int64_t>& values, std::vector<uint8_t>& valid) const;

  std::filesystem::path path_;
  Grid grid_;
  GdalDataset dataset_;
};

}  // namespace delta::imagery
