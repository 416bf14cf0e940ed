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
#include <memory>
#include <span>
#include <vector>

#include "imagery/rasters/raster_info.h"

struct tiff;

namespace delta::imagery {

// It is only ever a shortcut: GDAL reads whatever this does not, and says what is wrong with a damaged file. Serves one
// thread at a time.
class TiffDecoder {
 public:
  // Null unless the file is local, and GDAL would give its `bands` samples of `sample_bytes` just as they are stored.
  static std::shared_ptr<TiffDecoder> open(const RasterInfo& info, int bands, int sample_bytes);

  // Writes the chosen bands, interleaved. The window is made of whole stored blocks, as far as the raster goes. False
  // if one of them is missing or damaged.
  bool decode(const Window& window, const std::vector<int>& bands, std::byte* pixels);

 private:
  bool decode_block(const Window& block, std::span<std::byte> bytes);
  void copy_bands(const std::byte* from, int64_t pixels, const std::vector<int>& bands, std::byte* to) const;

  std::shared_ptr<tiff> file_;
  Size size_;
  Size block_;
  int64_t bands_ = 0;
  int64_t sample_bytes_ = 0;
};

// The value of a local file's Orientation tag, which GDAL does not give.
int tiff_orientation(const std::filesystem::path& path);

}  // namespace delta::imagery
