// Images whose bands come as a file each.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/spectrum.h"

namespace delta::imagery {

// The files of one band, or of all bands if the files hold them all, which are to be mosaicked.
struct BandPieces {
  std::string band;  // empty if the files are not band files
  std::vector<RasterInfo> pieces;
};

// Files of one band each that share their ground are told apart by their names. With `always`, so are any others.
// Bands are put in `order` if that names them all, and else in their natural order, unless the files come in another
// order than the alphabet's.
std::vector<BandPieces> sort_into_bands(std::vector<RasterInfo> files, bool always,
                                        const std::vector<std::string>& order);

}  // namespace delta::imagery
