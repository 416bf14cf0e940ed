// A small picture of a map with its legend, gathered while the map is made.
#pragma once

#include <span>
#include <vector>

#include "imagery/grids/ground_areas.h"
#include "imagery/pictures/picture.h"

namespace delta::imagery {

class Quicklook {
 public:
  explicit Quicklook(const Grid& grid);

  // `classes` are indices or kNoClass. What is never added is nodata.
  void add(const Window& window, std::span<const int32_t> classes);
  // The legend lists the classes that occur, with their shares.
  Picture draw(const ClassTable& classes, const ClassAreas& areas) const;

 private:
  // The row of the map that each row of the picture shows, and likewise the columns.
  std::vector<int64_t> rows_;
  std::vector<int64_t> columns_;
  std::vector<int32_t> classes_;
};

}  // namespace delta::imagery
