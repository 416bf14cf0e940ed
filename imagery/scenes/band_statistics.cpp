#include "imagery/scenes/band_statistics.h"

#include <algorithm>
#include <cmath>

#include "base/shared_work.h"

namespace delta::imagery {

void BandStatistics::add(const Pixels& pixels) {
  const size_t bands = bands_.size();
  share_out(std::ssize(bands_), [&](int64_t band) {
    Sums sums = bands_[band];
    const float* values = pixels.values.data() + band;
    const auto counts = [&](size_t pixel) { return pixels.valid[pixel] != 0 && !std::isnan(values[pixel * bands]); };
    size_t pixel = 0;
    while (pixel < pixels.valid.size() && !counts(pixel)) ++pixel;
    if (sums.count == 0 && pixel < pixels.valid.size()) sums.origin = values[pixel * bands];
    for (; pixel < pixels.valid.size(); ++pixel) {
      if (!counts(pixel)) continue;
      const float value = values[pixel * bands];
      const double distance = value - sums.origin;
      ++sums.count;
      sums.sum += distance;
      sums.sum_of_squares += distance * distance;
      sums.minimum = std::min(sums.minimum, value);
      sums.maximum = std::max(sums.maximum, value);
    }
    bands_[band] = sums;
  });
  count_ += std::ranges::count(pixels.valid, 1);
}

double BandStatistics::mean(int band) const {
  return bands_[band].origin + bands_[band].sum / static_cast<double>(bands_[band].count);
}

double BandStatistics::deviation(int band) const {
  const double shift = bands_[band].sum / static_cast<double>(bands_[band].count);
  return std::sqrt(
      std::max(0.0, bands_[band].sum_of_squares / static_cast<double>(bands_[band].count) - shift * shift));
}

}  // namespace delta::imagery
