// Writes class maps and probabilities on an image's grid, window by window. A file is whole or absent.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/files/atomic_file.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/rasters/classes.h"
#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

class ClassTiles;
struct ClassAreas;

// A Cloud-Optimised GeoTIFF of class values, with colours, names and overviews, and an .aux.xml with the legend.
class MapWriter {
 public:
  MapWriter(const std::filesystem::path& path, Size size, Georeference georeference, ClassTable classes,
            const std::string& stamp = {});
  // A map of a quantity: float32, with NaN for nodata, averaged overviews and no legend.
  MapWriter(const std::filesystem::path& path, Size size, Georeference georeference, const std::string& quantity,
            const std::string& stamp);
  ~MapWriter();

  // Class indices, kNoClass for nodata; or nothing, for a window that is all nodata. Windows must not overlap.
  void write(const Window& window, std::span<const int32_t> classes);
  // The same for a quantity.
  void write_values(const Window& window, std::span<const float> values);
  // Makes the overviews, which takes a while and can be interrupted. `areas` go into the attribute table.
  void finish(const ClassAreas& areas);
  // Only now does the file appear.
  void commit();

 private:
  AtomicFile file_;
  std::optional<AtomicFile> blank_;  // a GeoTIFF with all but the pixels, as GDAL makes a COG only as a copy
  Georeference georeference_;
  ClassTable classes_;
  std::unique_ptr<ClassTiles> tiles_;
  std::vector<int32_t> bits_;  // of a quantity's values
};

// What finish() was given, if the map still has its attribute table.
std::optional<ClassAreas> read_class_areas(const std::filesystem::path& map);

enum class Storage {
  float32,  // NaN is nodata
  bytes,    // 0 is nodata
  colors,   // bytes, and black where there is no data
  indices,  // int32, and -1 is nodata
};

// A tiled GeoTIFF with named bands, written from floats, which are rounded if it stores whole numbers.
//
// A compressed block that is written twice leaves its first copy behind as waste. So blocks are gathered here until
// they are complete, in fixed memory, and never pass through GDAL's cache, where any thread might flush them.
class FloatRasterWriter {
 public:
  FloatRasterWriter(const std::filesystem::path& path, Size size, Georeference georeference,
                    const std::vector<std::string>& band_names, Storage storage = Storage::float32,
                    const std::string& stamp = {});

  // Pixel-interleaved values; or nothing, for a window that is all nodata. Windows must not overlap.
  void write(const Window& window, std::span<const float> values);
  // Closes the file, which is the last thing that can fail for lack of space, without making it appear.
  void finish();
  void commit();

 private:
  using Planes = std::vector<std::byte>;  // a block's bands, one after the other

  Planes& planes_of(int64_t block);
  void transfer(bool writes, int64_t block, Planes& planes);
  void flush(int64_t block);

  AtomicFile file_;
  Grid grid_;
  int64_t bands_;
  Storage storage_;
  GdalDataset dataset_;
  std::vector<std::byte> rounded_;
  std::vector<int32_t> pixels_received_;  // by each block
  std::map<int64_t, Planes> pending_;
};

}  // namespace delta::imagery
