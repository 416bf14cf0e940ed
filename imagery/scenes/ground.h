// How rasters lie to one another on the ground, the grids that hold them, and which mask belongs to which tile.
#pragma once

#include <functional>
#include <vector>

#include "imagery/grids/grid_mapping.h"
#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

using Groups = std::vector<std::vector<size_t>>;

// Indices into `rasters`, in their order. Those that touch or overlap, directly or through others, are one group.
Groups group_neighbours(const std::vector<RasterInfo>& rasters);
// Those that cover nearly the same ground, whatever their pixels.
Groups group_by_ground(const std::vector<RasterInfo>& rasters);

// Calls `visit` for each two whose bounding boxes share ground, the lower index first.
void for_each_overlap(const std::vector<RasterInfo>& rasters, const std::function<void(size_t, size_t)>& visit);

// One that holds them all: in the CRS that most of them have, and aligned with the finest of those. Refuses rasters
// that lie so far apart that it would be nearly empty.
Grid common_grid(const std::vector<RasterInfo>& rasters);

// North up in the UTM zone of its middle, with square pixels of about its own size.
Grid utm_grid_around(const Grid& grid);

// Throws unless the raster has a place on the ground.
void check_can_be_mosaicked(const RasterInfo& raster);

// For each tile, its masks among `masks`. A mask belongs to the tile whose ground it has, and if there are several, to
// the one named most like it. Those that belong to none serve all tiles without their own.
std::vector<std::vector<RasterInfo>> masks_of_tiles(const std::vector<RasterInfo>& tiles,
                                                    const std::vector<RasterInfo>& masks, const Grid& grid);

// Roughly how much of the grid lies within the rasters' outlines, from 0 to 1. No pixel is read.
double share_covered(const Grid& grid, const std::vector<RasterInfo>& rasters);

}  // namespace delta::imagery
