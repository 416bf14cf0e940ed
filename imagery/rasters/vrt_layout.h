// Where the sources of a VRT lie, and how they are stored.
#pragma once

#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

// Sets `sources` and `stored_block` as far as the VRT says them. `dataset` is a GDALDatasetH.
void read_vrt_layout(void* dataset, RasterInfo& info);

}  // namespace delta::imagery
