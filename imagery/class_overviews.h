// Overviews of a class map. GDAL's would visit every block, which takes many minutes for a vast map that is nearly
// empty. For this folder's sources only.
#pragma once

#include <filesystem>
#include <vector>

#include "imagery/geometry.h"

namespace delta::imagery {

// Halves the GeoTIFF at `path` until it fits one tile of a COG. Each pixel is the most common class of the four below
// it. All outside the `written` blocks must be nodata. Errors name `target`.
void add_class_overviews(const std::filesystem::path& path, const std::filesystem::path& target,
                         const std::vector<Window>& written);

}  // namespace delta::imagery
