// Synthetic farmland, seen in four bands, that cannot be mapped from the colour of single pixels.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "imagery/grids/geometry.h"
#include "imagery/rasters/classes.h"

namespace delta::ml {

// Forest and vineyard pixels are drawn from one distribution and differ only in texture. Roads and buildings share
// another, and differ only in shape.
enum class Cover : int32_t { water, field, forest, vineyard, road, building };

inline constexpr std::array kLandscapeBands{"blue", "green", "red", "nir"};

// In the order of Cover.
imagery::ClassTable landscape_classes();

struct Landscape {
  imagery::Size size;
  std::vector<float> reflectance;  // (row, column, band)
  std::vector<int32_t> classes;    // the Cover of each pixel
};

Landscape generate_landscape(imagery::Size size, uint64_t seed);

}  // namespace delta::ml
