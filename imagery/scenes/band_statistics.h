// Statistics of each band over the valid pixels of any number of windows.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "imagery/scenes/scene.h"

namespace delta::imagery {

class BandStatistics {
 public:
  explicit BandStatistics(int bands) : bands_(bands) {}

  void add(const Pixels& pixels);

  int band_count() const { return static_cast<int>(bands_.size()); }
  int64_t count() const { return count_; }
  // These need a value of the band, which a missing source may not give.
  bool has_values(int band) const { return bands_[band].count > 0; }
  double mean(int band) const;
  double deviation(int band) const;
  double minimum(int band) const { return bands_[band].minimum; }
  double maximum(int band) const { return bands_[band].maximum; }

 private:
  // Sums are of the distance from the first value, so that a large mean does not swamp a small variance.
  struct Sums {
    int64_t count = 0;
    double origin = 0;
    double sum = 0;
    double sum_of_squares = 0;
    float minimum = std::numeric_limits<float>::infinity();
    float maximum = -std::numeric_limits<float>::infinity();
  };

  std::vector<Sums> bands_;
  int64_t count_ = 0;
};

}  // namespace delta::imagery
