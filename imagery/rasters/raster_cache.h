// Keeps the most recently used decoded blocks and open files of many rasters, within fixed bounds. Thread-safe.
#pragma once

#include <atomic>
#include <compare>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "imagery/gdal/gdal_dataset.h"
#include "imagery/gdal/spill_file.h"
#include "imagery/rasters/tiff_decoder.h"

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

struct RasterHandle {
  uint64_t raster = 0;
  GdalDataset dataset;
  TiffDecoder decoder;   // empty for most kinds of file
  int64_t next_row = 0;  // how far a sequential file has been decoded
};

// What becomes of a block that has to leave memory. One that is spilled goes to disk.
enum class Eviction { drop, spill_if_unused, spill };

class RasterCache {
 public:
  // The sole use of one of a raster's open files, whose dataset is null if none was idle. Waits while as many files
  // are lent as may be open, so a thread may hold only one.
  class Loan {
   public:
    Loan(RasterCache& cache, uint64_t raster);
    ~Loan();
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    RasterHandle& file() { return file_.front(); }

   private:
    RasterCache& cache_;
    std::list<RasterHandle> file_;  // of one, so that giving it back cannot fail
    int exceptions_ = std::uncaught_exceptions();
  };

  explicit RasterCache(int64_t capacity_bytes) : capacity_(capacity_bytes) {}

  // Null if the block is neither in memory nor on disk.
  Block find(const BlockKey& key);
  // Some bytes of a block that is on disk and not in memory, which stays there; null for any other block.
  Block read_spilled(const BlockKey& key, int64_t first_byte, int64_t bytes);
  Block insert(const BlockKey& key, std::vector<std::byte> bytes, Eviction eviction = Eviction::drop);

  // Says that blocks will be asked for again and again, as in training, so that compressed ones are worth spilling.
  void expect_revisits() { expects_revisits_ = true; }
  bool expects_revisits() const { return expects_revisits_; }

  int64_t bytes_in_memory() const { return bytes_in_memory_; }
  // All that has been decoded, repeats included.
  int64_t bytes_decoded() const { return bytes_decoded_; }

 private:
  struct Entry {
    BlockKey key;
    Block block;
    Eviction eviction;
  };
  struct Spilled {
    int64_t position;
    size_t bytes;
  };

  void keep(Entry entry, std::unique_lock<std::mutex>& lock);
  void spill(const Entry& entry);

  std::mutex mutex_;
  int64_t capacity_;
  std::atomic<int64_t> bytes_in_memory_ = 0;
  std::atomic<int64_t> bytes_decoded_ = 0;
  std::list<Entry> entries_;  // most recently used first
  std::map<BlockKey, std::list<Entry>::iterator> in_memory_;
  std::optional<SpillFile> spill_file_;
  std::map<BlockKey, Spilled> on_disk_;
  std::atomic<bool> expects_revisits_ = false;
  std::list<RasterHandle> idle_files_;  // most recently used first
  size_t files_lent_ = 0;
  std::condition_variable file_returned_;
};

}  // namespace delta::imagery
