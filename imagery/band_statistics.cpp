#include "imagery/band_statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/shared_work.h"

namespace delta::imagery {
namespace {

bool all_valid_zeros(const Pixels& pixels, const Window& part, int bands) {
  for (int64_t row = part.row; row < part.end_row(); ++row) {
    const int64_t first = pixels.window.index_of(row, part.column);
    if (std::count(&pixels.valid[first], &pixels.valid[first] + part.columns, 0) > 0) return false;
    const float* values = &pixels.values[first * bands];
    if (std::any_of(values, values + part.columns * bands, [](float value) { return value != 0; })) return false;
  }
  return true;
}

Window corner_of(Size size, unsigned corner) {
  constexpr int64_t kSide = 4;
  return {(corner & 1) != 0 ? size.rows - kSide : 0, (corner & 2) != 0 ? size.columns - kSide : 0, kSide, kSide};
}

}  // namespace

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

void CollarDetector::add(const Pixels& pixels) {
  for (unsigned corner = 0; corner < 4; ++corner) {
    const Window patch = corner_of(scene_.size(), corner);
    if (intersection(patch, pixels.window) == patch && all_valid_zeros(pixels, patch, scene_.band_count())) {
      zero_corners_ |= 1U << corner;
    }
  }
}

void CollarDetector::read_corners_in(const Window& window) {
  Pixels pixels;
  for (unsigned corner = 0; corner < 4; ++corner) {
    const Window patch = corner_of(scene_.size(), corner);
    if (intersection(patch, window) != patch) continue;
    scene_.read(patch, pixels);
    add(pixels);
  }
}

// One dark corner may be shadow or water; a footprint that does not fill its file leaves at least two.
bool CollarDetector::found() const { return !scene_.declares_validity() && std::popcount(zero_corners_) >= 2; }

}  // namespace delta::imagery
