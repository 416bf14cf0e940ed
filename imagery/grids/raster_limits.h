// The largest raster that delta takes, be it a file or made of several.
#pragma once

#include <filesystem>

#include "imagery/grids/geometry.h"

namespace delta::imagery {

// Along a side, in resampling.
inline constexpr double kMostEnlarged = 100;

void check_raster_size(const std::filesystem::path& name, Size size, int64_t bands);

}  // namespace delta::imagery
