// Writes a compressed, tiled GeoTIFF from windows of any shape, in fixed memory. For imagery/ only.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/files/atomic_file.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

struct SampleFormat {
  GDALDataType type = GDT_Byte;
  double nodata = 0;
  bool declares_nodata = true;
};

// A compressed block that is written twice leaves its first copy behind as waste. So blocks are gathered here until
// they are complete, and never pass through GDAL's cache, where any thread might flush them.
class BlockWriter {
 public:
  // With a band for each name. `stamp` is empty for none, and `threads` compress.
  BlockWriter(const AtomicFile& file, const Grid& grid, const SampleFormat& format,
              const std::vector<std::string>& band_names, const std::string& stamp, int threads = 1);

  GDALRasterBandH band(int index) const { return GDALGetRasterBand(dataset_.get(), index + 1); }

  // `pixels` are pixel-interleaved and of the format's type, or null for nodata. Windows must not overlap.
  void write(const Window& window, const void* pixels);
  // What was never written is nodata.
  void close();

 private:
  using Planes = std::vector<std::byte>;  // a block's bands, one after the other

  Planes& planes_of(int64_t block);
  void transfer(GDALRWFlag direction, int64_t block, Planes& planes);
  void flush(int64_t block);

  std::filesystem::path target_;
  Size size_;
  int bands_;
  SampleFormat format_;
  int sample_bytes_;
  int64_t blocks_across_;
  GdalDataset dataset_;
  std::vector<int32_t> pixels_received_;  // by each block
  std::map<int64_t, Planes> pending_;
};

}  // namespace delta::imagery
