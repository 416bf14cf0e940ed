// The raw values of some bands of one file, decoded block by block through a cache. Thread-safe.
#pragma once

#include <atomic>
#include <complex>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "imagery/rasters/raster_cache.h"
#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

// Calls `action` with a zero of the C++ type that stands for `type`.
template <class Action>
auto with_pixel_type(PixelType type, Action action) {
  switch (type) {
    case PixelType::uint8: return action(uint8_t{});
    case PixelType::int8: return action(int8_t{});
    case PixelType::uint16: return action(uint16_t{});
    case PixelType::int16: return action(int16_t{});
    case PixelType::uint32: return action(uint32_t{});
    case PixelType::int32: return action(int32_t{});
    case PixelType::uint64: return action(uint64_t{});
    case PixelType::int64: return action(int64_t{});
    case PixelType::float32: return action(float{});
    case PixelType::float64: return action(double{});
    case PixelType::complex64: return action(std::complex<float>{});
    case PixelType::complex128: break;
  }
  return action(std::complex<double>{});
}

// The nodata value that applies to a band, rounded as the band stores it. Unset if the band cannot hold it.
std::optional<long double> nodata_of(const BandInfo& band, const NodataValue& setting);
// The same after the band's scale and offset.
std::optional<float> scaled_nodata(const BandInfo& band, const NodataValue& setting);

// Whether a band may really hold its nodata value, as it does 0 in a shadow. Such a value counts only in all bands.
bool is_also_a_value(const BandInfo& band, long double nodata);

// The parts that these bands are decoded in. Threads that read different ones need not wait for one another.
Size decoding_unit(const RasterInfo& info, const std::vector<int>& bands);

class Raster {
 public:
  // `bands` are indices into the file's. With none, the raster is the file's mask band.
  Raster(std::shared_ptr<const RasterInfo> info, std::vector<int> bands, std::shared_ptr<RasterCache> cache);

  // One that holds the values of all chosen bands.
  PixelType type() const { return type_; }
  Size size() const { return info_->size; }
  int64_t band_count() const { return std::max<int64_t>(1, std::ssize(bands_)); }
  // Whether it has several bands of bytes, compressed as in a JPEG. Known once a window has been read.
  bool is_lossy_picture() const { return stored_ ? stored_->is_lossy_picture() : is_lossy_picture_.load(); }

  // Calls `visit(const Sample* samples, index, count)` for each run of `count` pixel-interleaved pixels of `window`
  // that lies in the scene; `index` is the run's place in the window. `Sample` must stand for type().
  template <class Sample, class Visit>
  void for_each_run(const Window& window, Visit visit) const {
    for (const Window& area : blocks_in(window)) {
      const Window part = intersection(area, window);
      const auto [block, held] = fetch_rows(area, part);
      const auto* samples = reinterpret_cast<const Sample*>(block->data());
      for (int64_t row = part.row; row < part.end_row(); ++row) {
        visit(samples + held.index_of(row, part.column) * band_count(), window.index_of(row, part.column),
              part.columns);
      }
    }
  }

  // The same for a `visit` that takes any type of sample. It is not called for complex ones.
  template <class Visit>
  void for_each_real_run(const Window& window, Visit visit) const {
    with_pixel_type(type_, [&](auto zero) {
      if constexpr (std::is_arithmetic_v<decltype(zero)>) this->for_each_run<decltype(zero)>(window, visit);
    });
  }

  // Whether the file is sparse or a VRT, and stores nothing for the window, which then reads as its nodata value or
  // zero.
  bool stores_nothing_in(const Window& window) const;

 private:
  class DecodingLock;

  std::vector<Window> blocks_in(const Window& window) const;
  // At least the rows of the block that `part` lies in, and the window that they cover.
  std::pair<Block, Window> fetch_rows(const Window& block, const Window& part) const;
  Block fetch(const Window& block) const;
  Block turn_upright(const Window& block) const;
  Block decode_unit(RasterHandle& file, const Window& unit, const Window& wanted) const;
  std::vector<std::byte> decode(RasterHandle& file, const Window& window) const;
  std::vector<std::byte> decode_palette(RasterHandle& file, const Window& window) const;
  RasterHandle& opened(RasterCache::Loan& loan) const;

  std::shared_ptr<const RasterInfo> info_;
  std::vector<int> bands_;
  std::shared_ptr<RasterCache> cache_;
  uint64_t id_;
  PixelType type_;
  int64_t pixel_bytes_;
  bool striped_;                          // blocks can be decoded only a whole row at a time
  Size unit_;                             // what is decoded at once
  Size block_;                            // what the cache holds; a unit is cut into these from its corner
  std::unique_ptr<const Raster> stored_;  // of a picture that has to be turned
  mutable std::vector<uint8_t> stripe_decoded_;
  // These three are known once the file has been opened.
  mutable std::atomic<bool> allows_several_handles_ = false;
  mutable std::atomic<bool> is_compressed_ = false;
  mutable std::atomic<bool> is_lossy_picture_ = false;
  mutable std::mutex decoding_mutex_;
  mutable std::condition_variable decoding_ended_;
  mutable std::vector<Window> in_progress_;
};

}  // namespace delta::imagery
