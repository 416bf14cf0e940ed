// Images whose bands come as a file each, and what their names say of which band they are.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "imagery/raster_info.h"

namespace delta::imagery {

struct BandFileName {
  std::string band;             // "B04"
  std::filesystem::path scene;  // the path without the band and its resolution
};

// Unset unless a word of the name is a band's, such as B4, B8A, VV or nir.
std::optional<BandFileName> parse_band_file(const std::filesystem::path& path);

// The files of one band, or of all bands if the files hold them all, which are to be mosaicked.
struct BandPieces {
  std::string band;  // empty if the files are not band files
  std::vector<RasterInfo> pieces;
};

// Files of one band each that share their ground are told apart by their names. With `always`, so are any others.
std::vector<BandPieces> sort_into_bands(std::vector<RasterInfo> files, bool always);

}  // namespace delta::imagery
