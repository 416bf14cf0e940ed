// Keeps the most recently used decoded blocks and open files of many rasters, within fixed bounds. Thread-safe.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "imagery/gdal_dataset.h"
#include "imagery/spill_file.h"

namespace delta::imagery {

using Block = std::shared_ptr<const std::vector<std::byte>>;

// Another each time, for BlockKey::raster.
uint64_t new_raster_id();

struct BlockKey {
  uint64_t raster;
  int64_t row;  // of its first pixel
  int64_t column;

  auto operator<=>(const BlockKey&) const = default;
};

struct OpenFile {
  uint64_t raster = 0;
  GdalDataset dataset;
  int64_t next_row = 0;  // how far a sequential file has been decoded
};

class RasterCache {
 public:
  explicit RasterCache(int64_t capacity_bytes) : capacity_(capacity_bytes) {}

  // Null if the block is neither in memory nor on disk.
  Block find(const BlockKey& key);
  // A `costly` block goes to disk when it has to leave memory.
  void insert(const BlockKey& key, Block block, bool costly);

  // Lends the raster's open file, whose dataset is null if there is none.
  OpenFile take_file(uint64_t raster);
  void return_file(OpenFile file);

  int64_t bytes_in_memory() const;
  // All that has been decoded, repeats included.
  int64_t bytes_decoded() const;

 private:
  struct Entry {
    BlockKey key;
    Block block;
    bool costly;
  };
  struct Spilled {
    int64_t position;
    size_t bytes;
  };

  void keep(Entry entry);
  void spill(const Entry& entry);

  mutable std::mutex mutex_;
  int64_t capacity_;
  int64_t bytes_in_memory_ = 0;
  int64_t bytes_decoded_ = 0;
  std::list<Entry> entries_;  // most recently used first
  std::map<BlockKey, std::list<Entry>::iterator> in_memory_;
  std::optional<SpillFile> spill_file_;
  std::map<BlockKey, Spilled> on_disk_;
  std::list<OpenFile> files_;  // most recently used first
};

}  // namespace delta::imagery
