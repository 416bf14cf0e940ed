// Outlines the patches of a map. GDAL's polygoniser keeps a record of every patch of the map; this keeps one patch.
#pragma once

#include <functional>
#include <vector>

#include "base/error.h"
#include "imagery/grids/ground_areas.h"
#include "imagery/polygons/class_grid.h"

namespace delta::imagery {

// Pixels of one class that join by their sides.
struct Patch {
  int32_t class_index = 0;
  int64_t pixels = 0;
  double square_metres = 0;
  double mean_confidence = 0;
  // Rings do not repeat their first corner. With rows going down, the shell is clockwise and the holes are not.
  std::vector<GridPoint> shell;
  std::vector<std::vector<GridPoint>> holes;
};

// Its cause is the map, not the disk.
class UnwritablePolygon : public Error {
 public:
  using Error::Error;
};

struct OutlineSettings {
  double tolerance = 0;  // in pixels; borders with nodata are never simplified
  int64_t most_corners = INT64_MAX;
};

// Each is a valid polygon, and neighbours have the same corners along their border. A grid can be outlined once.
void outline_patches(ClassGrid& grid, GroundAreas& ground, const OutlineSettings& settings,
                     const std::function<void(const Patch&)>& on_patch);

}  // namespace delta::imagery
