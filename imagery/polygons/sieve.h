// Gives a map a minimum mapping unit. GDAL's sieve keeps a record of every patch of the map; this keeps one patch.
#pragma once

#include "imagery/grids/ground_areas.h"
#include "imagery/polygons/class_grid.h"

namespace delta::imagery {

// An area in square metres, or a length in metres; or else either in pixels.
struct Measure {
  double amount = 0;
  bool in_pixels = false;
};

// A patch below the unit is held in memory, at 8 bytes a pixel.
inline constexpr int64_t kMostPixelsInUnit = 10'000'000;

// A patch is pixels of one class that join by their sides. One that is smaller than `least_area` takes the class that
// most of its border touches, until it is large enough or touches only nodata. Larger patches only gain.
void sieve(ClassGrid& grid, GroundAreas& ground, Measure least_area);

}  // namespace delta::imagery
