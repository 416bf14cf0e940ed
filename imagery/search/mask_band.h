// Masks that are a band of codes, such as Fmask or Sentinel-2's scene classes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

// Hides the pixels where the band of `mask`, which is on the same grid, has one of the values or one of the bits set.
// Without a `band`, that is the first.
RasterInfo masked_by_codes(RasterInfo raster, RasterInfo mask, const std::optional<BandChoice>& band,
                           const std::vector<int64_t>& values, const std::vector<int64_t>& bits);

// The image masked by its own band, if `given` or else the model's reading asks for that.
RasterInfo with_own_mask(RasterInfo image, const Reading& given, const Reading& trained);

// For an image that is named as its own mask: the one band that is named like a mask. Throws if there is none.
BandChoice plain_mask_band(const RasterInfo& image);

// A mask's band is no input of the network, unless the user chose it.
std::vector<BandChoice> excluding_mask(std::vector<BandChoice> excluded, const std::vector<BandChoice>& chosen,
                                       const Reading& reading);

}  // namespace delta::imagery
