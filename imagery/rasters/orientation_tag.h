// The tag of a TIFF or JPEG by which viewers turn or mirror its stored pixels.
#pragma once

#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

// Sets `orientation`, and gives `size` as it is shown. A GIS ignores the tag, so a georeferenced file stays as it is.
// `dataset` is a GDALDatasetH.
void read_orientation(void* dataset, RasterInfo& info);

// Where a window of the picture lies among the stored pixels.
Window as_stored(const Window& shown, const RasterInfo& info);

}  // namespace delta::imagery
