// Images that are stored as indices into a colour table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

// Makes the raster the picture that a viewer shows: its bands become red, green and blue, or one of greys.
void expand_palette(RasterInfo& info);

// Writes the chosen channels of each index's colour, interleaved.
void look_up_colors(const RasterInfo& info, std::span<const uint16_t> indices, const std::vector<int>& channels,
                    std::byte* pixels);
// Zeroes the mask where the colour is transparent.
void mask_clear_colors(const RasterInfo& info, std::span<const uint16_t> indices, std::byte* mask);

}  // namespace delta::imagery
