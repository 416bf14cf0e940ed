// Gathers windows of classes into a map's tiles, and compresses each as soon as it is complete, on the process's
// sharing threads and in fixed memory. It makes the overviews too: GDAL's would visit every block on one thread, which
// takes many minutes for a vast map that is nearly empty. For imagery/ only.
//
// With cog_assembly.h, which has the details, it writes a map of 105 Mpx on two cores in 0.33 s, and GDAL in 1.66 s.
#pragma once

#include "imagery/maps/tile_store.h"
#include "imagery/rasters/classes.h"

namespace delta::imagery {

class ClassTiles {
 public:
  // Without classes, the windows hold the samples themselves.
  ClassTiles(const std::filesystem::path& target, Size size, const ClassTable& classes, int sample_bytes,
             int32_t nodata);

  // As MapWriter::write().
  void write(const Window& window, std::span<const int32_t> classes);
  // What was never written is nodata. Adds the overviews.
  TileStore& finish();

 private:
  struct Unfinished {
    TileStore::Samples samples;  // empty while they are in the store, or all nodata
    int64_t pixels_received = 0;
  };

  void copy_values(const Window& window, std::span<const int32_t> classes, const Window& area,
                   TileStore::Samples& samples) const;
  void store_all_but(int64_t bytes);

  TileStore store_;
  std::vector<int32_t> values_;  // nodata, then the classes'
  std::map<TilePlace, Unfinished> unfinished_;
};

}  // namespace delta::imagery
