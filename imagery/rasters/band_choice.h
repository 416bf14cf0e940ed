// Finds a raster's bands by number, by name, or by what they measure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

// Those that are taken unless others are chosen: not an alpha band that is a mask, nor one that is only read by name.
int count_data_bands(const RasterInfo& info, Alpha alpha);
// With those that are only read by name.
std::vector<int> all_bands(const RasterInfo& info, Alpha alpha);

// The form in which names are compared: case does not matter, and B4 is B04.
std::string plain_band_name(const std::string& name);

// By its name, its STAC asset's key or its common name.
std::optional<int> find_band(const RasterInfo& info, const std::string& name);

// The indices of the chosen bands, or of all data bands if none is chosen, without the excluded ones.
std::vector<int> choose_bands(const RasterInfo& info, const std::vector<BandChoice>& choices, Alpha alpha,
                              const std::vector<BandChoice>& excluded = {});

// Throws if both the band's units and the expected ones are known, and differ. `others` is as in "the model takes".
void check_units(const RasterInfo& info, int band, const std::string& expected, const std::string& others);

}  // namespace delta::imagery
