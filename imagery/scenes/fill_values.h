// Recognises values such as -9999 that stand for missing data, in a file that does not declare them as nodata.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

namespace delta::imagery {

class Raster;

// Safe to use from several threads.
class FillValues {
 public:
  // No value between these two is fill.
  static constexpr double kHighestLow = -999;
  static constexpr double kLowestHigh = 9999;

  FillValues(std::shared_ptr<const Raster> raster, std::filesystem::path name);

  // Of a stored value. The first call with a usual fill value samples the raster, since a band whose values come near
  // to it may really hold it.
  bool is_fill(int64_t band, double value) const;
  // Of a value that a pixel has in every band, which no measurement would.
  bool is_fill_in_all_bands(double value) const;
  // Whether the band's other values are so far from 0 that it cannot be a shadow's.
  bool is_never_dark(int64_t band) const;

 private:
  void sample() const;
  void note_fill(double value) const;

  std::shared_ptr<const Raster> raster_;
  std::filesystem::path name_;
  mutable std::mutex mutex_;
  mutable std::vector<unsigned> in_range_;  // by band, a bit for each usual value
  mutable std::vector<uint8_t> is_never_dark_;
  mutable std::atomic<bool> is_sampled_ = false;
  mutable std::atomic<bool> has_noted_ = false;
};

}  // namespace delta::imagery
