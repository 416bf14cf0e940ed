// A few thousand of a band's values, from which to judge what kind of values it holds.
#pragma once

#include <cstdint>
#include <vector>

#include "imagery/rasters/raster_info.h"
#include "imagery/scenes/scene.h"

namespace delta::imagery {

// Small windows that are spread over the raster, with the values that a Scene gives. There is an entry for each band.
std::vector<std::vector<Pixels>> sample_windows(const RasterInfo& info, const std::vector<int>& bands);

// The valid values of one band's windows, sorted.
std::vector<float> sorted_values(const std::vector<Pixels>& windows);

}  // namespace delta::imagery
