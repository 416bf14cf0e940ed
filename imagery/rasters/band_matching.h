// Finds the bands of a raster that stand for those of a model, or of another raster.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

struct WantedBands {
  std::vector<BandInfo> bands;
  std::vector<int> places;  // where their own file has them, from 0
  int file_bands = 0;       // how many data bands that file has; 0 if unknown
  // The names are the user's and no file's, so a file that has others contradicts nothing.
  bool were_renamed = false;
  bool needs_names = false;  // a band that has a name is never taken by its place
};

// For each wanted band its index in `info`, or -1. Bands go by what they measure and by their names. If both files have
// the same number of bands, those of which neither says anything go by their places.
std::vector<int> find_like(const RasterInfo& info, const WantedBands& wanted, bool has_same_count);

// As find_like(), but throws unless all are found beyond doubt. `owner` is as in "the model".
std::vector<int> match_bands(const RasterInfo& info, const WantedBands& wanted, Alpha alpha, const std::string& owner);

// Whether the name of the band at `place` in a file says what it is, and is not a date, a count or the file's own name,
// with which many programs fill the descriptions.
bool has_telling_name(const BandInfo& band, int place, const std::filesystem::path& path);

// Whether both are known, and are not the same part of the spectrum.
bool measure_differently(const BandInfo& first, const BandInfo& second);

}  // namespace delta::imagery
