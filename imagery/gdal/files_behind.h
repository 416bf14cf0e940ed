// Finds all the files that are read for a raster.
#pragma once

#include <filesystem>
#include <vector>

#include "imagery/gdal/gdal_dataset.h"

namespace delta::imagery {

// Through VRTs at any depth. composite.h has the same for a composite.
std::vector<std::filesystem::path> files_behind(const GdalDataset& dataset);

// A GIS adds statistics and overviews to a file that is only looked at.
bool is_made_by_viewers(const std::filesystem::path& file);

}  // namespace delta::imagery
