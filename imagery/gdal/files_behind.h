// Finds the files that are read for a raster, and which file each band of a VRT comes from.
#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

#include "imagery/gdal/gdal_dataset.h"

namespace delta::imagery {

// Through VRTs at any depth. composite.h has the same for a composite.
std::vector<std::filesystem::path> files_behind(const GdalDataset& dataset);

// A GIS adds statistics and overviews to a file that is only looked at.
bool is_made_by_viewers(const std::filesystem::path& file);

struct VrtSource {
  std::filesystem::path file;  // empty for a band that is worked out from its sources
  size_t band = 0;
  bool is_copied = false;  // it is the band's only source, and its values are not changed
};

// The first source of each band. None if the file is no VRT.
std::vector<VrtSource> vrt_sources(const std::filesystem::path& vrt);

}  // namespace delta::imagery
