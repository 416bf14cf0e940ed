// Chooses the size of the pixels at which a scene is read.
#pragma once

#include <filesystem>

#include "imagery/grids/grid_mapping.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

// Whether things look too different at these two sizes for one network to know them.
bool are_far_apart(double pixel_size, double other);

// At the size that the settings or their model ask for. Without one, at the model's size if its own is far from that.
Grid at_wanted_pixel_size(const Grid& grid, const std::filesystem::path& name, const ImageSettings& settings);

}  // namespace delta::imagery
