// Finds out what each band of a raster measures, from wherever its file states it: see docs/imagery.md.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

// Sets the common names and wavelengths of the bands of `info`, which is that of the open GDAL `dataset`. Wavelengths
// come first, then descriptions, the sensor and band in the file's name, the sources of a VRT, and colour tags.
void identify_bands(void* dataset, RasterInfo& info);

// Does so from the names alone, for the bands of which no more is known. `path`, or what the file states, may name
// their sensor.
void identify_by_names(std::span<BandInfo> bands, const std::filesystem::path& path = {},
                       const std::string& stated_sensor = {});

// Gives the bands new names. A name that says what its band measures overrules the file.
void rename_bands(RasterInfo& info, std::span<const int> bands, std::span<const std::string> names);

// Overrules a default colour tag.
void identify_as(BandInfo& band, const std::string& common_name, double wavelength);

// Whether more is known of it than a default colour tag.
bool is_identified(const BandInfo& band);

// Whether a name such as "Band 3" or "b3" may only count the bands of a file, where this one has `place`, from 0.
bool only_counts(const std::string& name, size_t place);
// Sensors and catalogues write B3, where programs that count bands write "Band 3" or "b3".
bool is_written_as_sensors(const std::string& name);

}  // namespace delta::imagery
