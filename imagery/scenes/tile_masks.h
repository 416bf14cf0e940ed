// Masks for the tiles of a mosaic: which belongs to which, and how much ground they cover.
#pragma once

#include <vector>

#include "imagery/grids/grid_mapping.h"
#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

// For each tile, its masks among `masks`. A mask belongs to the tile whose ground it has, and if there are several, to
// the one named most like it. Those that belong to none serve all tiles without their own.
std::vector<std::vector<RasterInfo>> masks_of_tiles(const std::vector<RasterInfo>& tiles,
                                                    const std::vector<RasterInfo>& masks, const Grid& grid);

// Roughly how much of the grid lies within the rasters' outlines, from 0 to 1. No pixel is read.
double share_covered(const Grid& grid, const std::vector<RasterInfo>& rasters);

}  // namespace delta::imagery
