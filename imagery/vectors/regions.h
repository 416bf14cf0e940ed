// Polygons that mark parts of an image to be scored by themselves, from a .wkt.csv file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

struct RegionShape {
  int line = 0;                    // in its file
  std::vector<std::string> names;  // of the regions that it belongs to
  std::shared_ptr<void> geometry;
};

// <image>.wkt.csv, with or without the image's extension, in `folder` or else beside the image. Empty if there is none.
std::filesystem::path find_region_file(const std::filesystem::path& image, const std::filesystem::path& folder);

// Each row has a WKT polygon in the image's CRS, and may have comma-separated names beside it.
std::vector<RegionShape> read_regions(const std::filesystem::path& path, const std::string& crs = {});

// Sets `inside` to 1 for the window's pixels whose centres lie in any of the shapes, and to 0 for the others. Gives
// false, and leaves it alone, if no shape comes near the window.
bool mark_inside(const std::vector<RegionShape>& shapes, const Georeference& georeference, const Window& window,
                 std::vector<uint8_t>& inside);

}  // namespace delta::imagery
