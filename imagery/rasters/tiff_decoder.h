// Decodes the commonest kind of compressed GeoTIFF, whose bands are interleaved, with libtiff. GDAL would take each
// block apart into bands and then put it together again. For this folder's sources only.
//
// Measured on one core, for all tiles of a file, against GDAL 3.6's RasterIO:
//   2,048 x 2,048 x 8 bands of noisy uint16, DEFLATE   0.135 s against 0.163 s
//   the same with ZSTD                                 0.020 s against 0.049 s
//   a 4,096 x 3,072 aerial photograph, DEFLATE         0.071 s against 0.094 s
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <vector>

#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

// Writes the chosen bands of a window that is made of whole stored blocks, as far as the raster goes. False if one of
// them is missing or damaged: GDAL then reads it, and says what is wrong. Serves one thread at a time.
using TiffDecoder = std::function<bool(const Window&, const std::vector<int>& bands, std::byte* pixels)>;

// Empty unless the file is local, and GDAL would give its `bands` samples of `sample_bytes` just as they are stored.
TiffDecoder open_tiff_decoder(const RasterInfo& info, int bands, int sample_bytes);

// The value of a local file's Orientation tag, which GDAL does not give.
int tiff_orientation(const std::filesystem::path& path);

}  // namespace delta::imagery
