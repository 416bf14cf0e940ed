// How much ground a grid's pixels cover, measured on the ellipsoid, whatever the projection does to areas.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "imagery/grids/grid_mapping.h"

namespace delta::imagery {

// By class index.
struct ClassAreas {
  std::vector<int64_t> pixels;
  std::vector<double> square_metres;  // empty where the ground is not known

  int64_t total_pixels() const;
  // Of the ground, or else of the pixels; 0 if there is none.
  double share_of(size_t index) const;
};

// Serves one thread at a time.
class GroundAreas {
 public:
  explicit GroundAreas(const Grid& grid);
  ~GroundAreas();

  // False for a grid that is not placed, or has no CRS.
  bool are_known() const { return ground_ != nullptr; }
  // In square metres. It is 0 if areas are not known, and for a pixel beyond the edge of the globe.
  double of_pixel(int64_t row, int64_t column);
  double of_middle_pixel() { return of_pixel(size_.rows / 2, size_.columns / 2); }

  ClassAreas none_for(size_t classes) const;
  // `classes` are indices, and negative for no class.
  void add(const Window& window, std::span<const int32_t> classes, ClassAreas& areas);

 private:
  struct Ground;

  // The mean area of a pixel in each square of 2^cell_shift_ pixels, row by row.
  std::vector<double> measure_cells(const Window& block) const;
  void add_cell(const Window& window, const Window& cell, std::span<const int32_t> classes, ClassAreas& areas);

  Size size_;
  std::unique_ptr<Ground> ground_;
  int cell_shift_ = 0;
  std::map<int64_t, std::vector<double>> blocks_;
  int64_t current_block_ = -1;
  const double* current_cells_ = nullptr;
};

}  // namespace delta::imagery
