// Overviews of a map. GDAL's would visit every block on one thread, which takes many minutes for a vast map that
// is nearly empty. For imagery/ only.
#pragma once

#include "imagery/maps/tile_store.h"

namespace delta::imagery {

// Makes each further level from the one before, on the process's sharing threads. Each pixel is the most common class
// of the four below it.
void add_class_overviews(TileStore& store);

// The same for floats. Each pixel is the mean of those of the four that are not NaN.
void add_mean_overviews(TileStore& store);

}  // namespace delta::imagery
