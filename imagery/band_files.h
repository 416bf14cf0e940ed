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

// The scenes that a file may belong to by its name, in the form of BandFileName::scene, each with the word that
// follows: a/may_SCL.tif gives (a, may) and (a/may, SCL).
std::vector<BandFileName> possible_scenes(const std::filesystem::path& path);

// Whether providers name so a file that comes with the bands and is none, such as SCL, TCI or QA.
bool is_companion_word(const std::string& word);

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
