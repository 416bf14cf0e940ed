// Reads one named image as the user says: a raster, chosen subdatasets or a product, with their scale, units, names and
// mask.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

// `trained` is what a model was trained with. It gives way to `given`, and to what a file says of itself.
RasterInfo read_image(const std::filesystem::path& path, ImageType type, const Reading& given, const Reading& trained);

inline Resampling resampling_for(const Reading& given, const Reading& trained) {
  return given.resampling.value_or(trained.resampling.value_or(Resampling::bilinear));
}

// For the whole scene, once it is put together. `chosen` are the bands that the config chooses.
void name_bands(RasterInfo& scene, const Reading& given, const Reading& trained, const std::vector<BandChoice>& chosen);

// Hides the pixels where the band of `mask`, which is on the same grid, has one of the values or one of the bits set.
// Without a `band`, that is the first.
RasterInfo masked_by_codes(RasterInfo raster, RasterInfo mask, const std::optional<BandChoice>& band,
                           const std::vector<int64_t>& values, const std::vector<int64_t>& bits);

// For an image that is named as its own mask: the one band that is named like a mask. Throws if there is none.
BandChoice plain_mask_band(const RasterInfo& image);

// A mask's band is no input of the network, unless the user chose it.
std::vector<BandChoice> excluding_mask(std::vector<BandChoice> excluded, const std::vector<BandChoice>& chosen,
                                       const Reading& reading);

}  // namespace delta::imagery
