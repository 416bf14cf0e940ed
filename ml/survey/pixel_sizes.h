// The size on the ground of the pixels that a model is trained on.
#pragma once

#include <vector>

#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::ml {

// In metres, or 0 if it is unknown or the settings let it vary. Throws if it varies and they do not say what to do.
double training_pixel_size(const std::vector<const imagery::RasterInfo*>& images,
                           const imagery::ImageSettings& settings);

}  // namespace delta::ml
