#include "imagery/band_statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>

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

void BandStatistics::add(const Pixels& pixels, int64_t row_step) {
  const int64_t columns = pixels.window.columns;
  const int64_t bands = std::ssize(bands_);
  for (int64_t row = 0; row < pixels.window.rows; row += row_step) {
    const uint8_t* valid = &pixels.valid[row * columns];
    const float* values = &pixels.values[row * columns * bands];
    const int64_t first = std::find(valid, valid + columns, 1) - valid;
    if (first == columns) continue;
    for (int64_t band = 0; band < bands; ++band) {
      Sums sums = bands_[band];
      for (int64_t column = first; column < columns; ++column) {
        const float value = values[column * bands + band];
        if (valid[column] == 0 || std::isnan(value)) continue;
        if (sums.count++ == 0) sums.origin = value;
        const double distance = value - sums.origin;
        sums.sum += distance;
        sums.sum_of_squares += distance * distance;
        sums.minimum = std::min(sums.minimum, value);
        sums.maximum = std::max(sums.maximum, value);
      }
      bands_[band] = sums;
    }
    count_ += std::count(valid, valid + columns, 1);
  }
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
