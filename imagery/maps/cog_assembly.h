// Makes a Cloud-Optimised GeoTIFF of tiles that are compressed already. GDAL would decode and compress them again,
// after all else is done. So it only writes the headers, of a map with no tiles, and the tiles are appended and entered
// there. For imagery/ only.
//
// Measured on two cores, with a real map repeated to 10,240 x 10,240 bytes: 0.33 s with ClassTiles, overviews included.
// GDAL 3.6 takes 1.66 s for a temporary GeoTIFF and the COG driver's copy of it (DEFLATE, MODE, NUM_THREADS=2).
#pragma once

#include <filesystem>

#include "base/files/atomic_file.h"
#include "imagery/maps/tile_store.h"

namespace delta::imagery {

// `blank` is a sparse GeoTIFF with the map's size, type and descriptions. It gets empty overviews.
void assemble_cog(const std::filesystem::path& blank, const TileStore& store, AtomicFile& file);

}  // namespace delta::imagery
