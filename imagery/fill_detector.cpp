#include "imagery/fill_detector.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <optional>

#include "imagery/raster.h"

namespace delta::imagery {
namespace {

// No measurement is as large as this. Such fill is 1e20, netCDF's 9.97e36, or the largest float.
constexpr double kHuge = 1e19;
// Rows of nines, and the ends of the integer types. Zero and 255 are also dark and bright pixels.
constexpr std::array<double, 15> kUsualFill = {-999,  -9999,       -99999,      -999999,    9999,
                                               99999, 999999,      -32768,      -32767,     32767,
                                               65535, -2147483648, -2147483647, 2147483647, 4294967295};

std::optional<double> stored_fill(const BandInfo& band, float value) {
  for (const double fill : kUsualFill) {
    if (static_cast<float>(fill * band.scale + band.offset) == value) return fill;
  }
  const double stored = (value - band.offset) / band.scale;
  return std::isfinite(stored) && std::abs(stored) >= kHuge ? std::optional(stored) : std::nullopt;
}

}  // namespace

void FillDetector::add(const Pixels& pixels, const BandStatistics& statistics) {
  if (nodata_.source == NodataValue::Source::none) return;
  for (int band = 0; band < scene_.band_count(); ++band) {
    if (!statistics.has_values(band)) continue;
    look_for(pixels, band, static_cast<float>(statistics.minimum(band)));
    look_for(pixels, band, static_cast<float>(statistics.maximum(band)));
  }
}

void FillDetector::look_for(const Pixels& pixels, int band, float value) {
  const BandInfo& info = scene_.info().bands[scene_.bands()[band]];
  const std::optional<double> fill = stored_fill(info, value);
  if (!fill || scaled_nodata(info, nodata_) == value) return;
  const double near = std::abs(*fill) >= kHuge ? 0 : 0.1 * std::abs(*fill * info.scale);
  Suspect& suspect = suspects_[{band, *fill}];
  const auto bands = static_cast<size_t>(scene_.band_count());
  for (size_t pixel = 0; pixel < pixels.valid.size(); ++pixel) {
    if (pixels.valid[pixel] == 0) continue;
    const double distance = std::abs(static_cast<double>(pixels.values[pixel * bands + band]) - value);
    suspect.is_held = suspect.is_held || distance == 0;
    suspect.has_neighbours = suspect.has_neighbours || (distance > 0 && distance < near);
  }
}

std::set<double> FillDetector::found() const {
  std::set<double> values;
  for (const auto& [place, suspect] : suspects_) {
    if (suspect.is_held && !suspect.has_neighbours) values.insert(place.second);
  }
  return values;
}

std::string format_fill(double value) {
  return std::abs(value) >= kHuge ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{:.0f}", value);
}

}  // namespace delta::imagery
