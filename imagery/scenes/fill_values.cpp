#include "imagery/scenes/fill_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "imagery/rasters/raster.h"
#include "imagery/scenes/value_samples.h"

namespace delta::imagery {
namespace {

// No measurement is as large as this. Such fill is 1e20, netCDF's 9.97e36, or the largest float.
constexpr double kHuge = 1e19;
// Rows of nines, the ends of the integer types, and MODIS's.
constexpr std::array<double, 16> kUsualFill = {-999,        -9999,      -99999,     -999999, 9999,  99999,
                                               999999,      -32768,     -32767,     32767,   65535, -2147483648,
                                               -2147483647, 2147483647, 4294967295, -28672};
constexpr double kLeastShare = 0.7;
// Reflectance times 10,000 reaches 9999 in clouds and snow.
constexpr double kLeastShareOfBright = 0.05;

// Whether a value shows that its band's range may reach a usual one. It is generous, as a sample can miss a cloud.
bool comes_near(double value, double usual) {
  const double least = usual > 0 && usual < INT16_MAX ? kLeastShareOfBright : kLeastShare;
  return value / usual > least && value / usual < 1 / least;
}

// Of a band's values other than 0.
struct Magnitudes {
  double least = HUGE_VAL;
  double sum = 0;
  double count = 0;

  void add(double magnitude) {
    least = std::min(least, magnitude);
    sum += magnitude;
    ++count;
  }
  bool is_never_dark() const {
    constexpr double kDarkShare = 0.03;
    return count == 0 || least > kDarkShare * sum / count;
  }
};

}  // namespace

FillValues::FillValues(std::shared_ptr<const Raster> raster, std::filesystem::path name)
    : raster_(std::move(raster)), name_(std::move(name)) {}

bool FillValues::is_fill(int64_t band, double value) const {
  const auto usual = std::ranges::find(kUsualFill, value);
  if (usual == kUsualFill.end() && std::abs(value) < kHuge) return false;
  if (usual != kUsualFill.end()) {
    if (!is_sampled_) sample();
    if ((in_range_[band] >> (usual - kUsualFill.begin()) & 1) != 0) return false;
  }
  note_fill(value);
  return true;
}

// These two lie within the range of many bands. The ends of a type's range are also what saturation gives.
bool FillValues::is_fill_in_all_bands(double value) const {
  if (raster_->band_count() < 2 || (value != 9999 && value != -999)) return false;
  note_fill(value);
  return true;
}

bool FillValues::is_never_dark(int64_t band) const {
  if (!is_sampled_) sample();
  return is_never_dark_[band] != 0;
}

void FillValues::note_fill(double value) const {
  if (has_noted_ || has_noted_.exchange(true)) return;
  log::note_first<FillValues>(fmt::format(
      "{:.10g} is taken as nodata in '{}', as it is a usual fill value [images.nodata_value]", value, name_.string()));
}

void FillValues::sample() const {
  const std::lock_guard lock(mutex_);
  if (is_sampled_) return;
  const int64_t bands = raster_->band_count();
  std::vector<unsigned> in_range(bands);
  std::vector<Magnitudes> magnitudes(bands);
  sample_squares(raster_->size(), [&](const Window& square) {
    if (raster_->stores_nothing_in(square)) return false;
    bool has_data = false;
    raster_->for_each_real_run(square, [&](const auto* samples, int64_t, int64_t count) {
      for (int64_t at = 0; at < count * bands; ++at) {
        const auto value = static_cast<double>(samples[at]);
        const bool is_small = std::abs(value) <= kLeastShareOfBright * kLowestHigh;
        if (!is_small && (!(std::abs(value) < kHuge) || std::ranges::count(kUsualFill, value) > 0)) continue;
        has_data = has_data || value != 0;
        if (value != 0) magnitudes[at % bands].add(std::abs(value));
        for (size_t index = 0; !is_small && index < kUsualFill.size(); ++index) {
          if (comes_near(value, kUsualFill[index])) in_range[at % bands] |= 1U << index;
        }
      }
    });
    return has_data;
  });
  in_range_ = std::move(in_range);
  for (const Magnitudes& band : magnitudes) is_never_dark_.push_back(band.is_never_dark() ? 1 : 0);
  is_sampled_ = true;
}

}  // namespace delta::imagery
