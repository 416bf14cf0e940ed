// Recognises values such as -9999 that stand for missing data, in a file that does not declare them as nodata.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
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

 private:
  void sample() const;

  std::shared_ptr<const Raster> raster_;
  std::filesystem::path name_;
  mutable std::mutex mutex_;
  mutable std::vector<unsigned> in_range_;  // by band, a bit for each usual value; empty until it is sampled
  mutable bool has_told_ = false;
};

}  // namespace delta::imagery
