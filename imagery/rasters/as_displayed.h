// Reads a picture as a viewer shows it: in the colours of its colour table, and turned by its orientation tag.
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

// From a TIFF's or a JPEG's tag. Sets `orientation`, and gives `size` as it is shown. A GIS ignores the tag, so a
// georeferenced file stays as it is. `dataset` is a GDALDatasetH.
void read_orientation(void* dataset, RasterInfo& info);

// Where a window of the picture lies among the stored pixels.
Window as_stored(const Window& shown, const RasterInfo& info);

}  // namespace delta::imagery
