// Turns runs of a file's raw pixels into values and validity.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>
#include <vector>

#include "imagery/rasters/raster.h"
#include "imagery/scenes/fill_values.h"

namespace delta::imagery {

// What the runs held that needs a wider view.
struct RunFindings {
  int64_t not_finite = 0;  // pixels with NaN or infinity
  bool has_gaps = false;   // valid pixels that lack some bands, which are NaN
  bool has_black = false;  // among the valid pixels
  bool has_white = false;
};

template <class Sample>
double real_value(Sample sample) {
  if constexpr (std::is_arithmetic_v<Sample>) {
    return static_cast<double>(sample);
  } else {
    return std::abs(sample);
  }
}

template <class Sample>
class RunConverter {
 public:
  // `fill` may be null.
  RunConverter(const RasterInfo& info, const std::vector<int>& bands, const ValidityRules& rules, bool has_alpha,
               const FillValues* fill)
      : bands_(std::ssize(bands)),
        samples_per_pixel_(bands_ + (has_alpha ? 1 : 0)),
        too_many_nodata_(rules.nodata_rule == NodataRule::any ? 1 : bands_),
        fill_(fill) {
    for (const int index : bands) {
      const BandInfo& band = info.bands[index];
      const std::optional<long double> nodata = nodata_of(band, rules.nodata_value);
      nodata_.push_back(nodata ? Nodata{static_cast<Sample>(*nodata), is_also_a_value(band, *nodata)} : Nodata());
      const std::optional<long double> declared = nodata_of(band, {});
      if (rules.nodata_value.source == NodataValue::Source::given && declared && declared != nodata &&
          !is_also_a_value(band, *declared)) {
        nodata_.back().declared = static_cast<Sample>(*declared);
        has_two_nodata_ = true;
      }
      scalings_.push_back({band.scale, band.offset});
      always_finite_ = always_finite_ && std::abs(band.scale) + std::abs(band.offset) < 1e10;
    }
    is_uniform_ = !has_alpha && std::ranges::count(scalings_, scalings_[0]) == bands_;
  }

  void convert(const Sample* samples, int64_t count, float* values, uint8_t* valid, RunFindings& found) const {
    scale(samples, count, values);
    std::fill_n(valid, count, 1);
    if (is_surely_valid(samples, count, values)) return;
    for (int64_t pixel = 0; pixel < count; ++pixel, samples += samples_per_pixel_, values += bands_) {
      const bool is_clear = samples_per_pixel_ > bands_ && samples[bands_] == Sample{};
      if (!is_clear && mark_gaps(samples, values, found)) continue;
      valid[pixel] = 0;
      std::fill_n(values, bands_, 0.0F);
    }
  }

 private:
  struct Scaling {
    double scale;
    double offset;

    bool operator==(const Scaling&) const = default;
  };
  struct Nodata {
    std::optional<Sample> value;
    bool is_also_a_value = false;
    std::optional<Sample> declared;  // by the file, where another is given
  };

  // Where all bands are alike, a run is one flat array, whose loops the compiler vectorises.
  void scale(const Sample* samples, int64_t count, float* values) const {
    const auto scaled = [](Sample sample, Scaling scaling) {
      return static_cast<float>(real_value(sample) * scaling.scale + scaling.offset);
    };
    const Sample* end = samples + count * bands_;
    if (is_uniform_ && sizeof(Sample) <= 2 && scalings_[0] == Scaling{1, 0}) {
      std::transform(samples, end, values, [](Sample sample) { return static_cast<float>(real_value(sample)); });
    } else if (is_uniform_) {
      std::transform(samples, end, values,
                     [&, scaling = scalings_[0]](Sample sample) { return scaled(sample, scaling); });
    } else {
      for (int64_t band = 0; band < bands_; ++band) {
        const Scaling scaling = scalings_[band];
        for (int64_t pixel = 0; pixel < count; ++pixel)
          values[pixel * bands_ + band] = scaled(samples[pixel * samples_per_pixel_ + band], scaling);
      }
    }
  }

  // Most runs hold nothing suspect in any band, which is far quicker to see than each pixel's validity.
  bool is_surely_valid(const Sample* samples, int64_t count, const float* values) const {
    if (samples_per_pixel_ > bands_ || has_two_nodata_) return false;
    const int64_t length = count * bands_;
    int suspects = 0;
    for (size_t index = 0; index < nodata_.size(); ++index) {
      if (!nodata_[index].value || (index > 0 && nodata_[index].value == nodata_[index - 1].value)) continue;
      const Sample nodata = *nodata_[index].value;
      for (int64_t at = 0; at < length; ++at) suspects |= samples[at] == nodata ? 1 : 0;
    }
    for (int64_t at = 0; at < length; ++at) suspects |= samples[at] == Sample{} || is_extreme(samples[at]) ? 1 : 0;
    if (always_finite_) return suspects == 0;
    for (int64_t at = 0; at < length; ++at) suspects |= std::isfinite(values[at]) ? 0 : 1;
    return suspects == 0;
  }

  // White, or far enough out to be a usual fill value.
  static bool is_extreme(Sample sample) {
    if constexpr (std::is_same_v<Sample, uint8_t>) {
      return sample == UINT8_MAX;
    } else if constexpr (!std::is_arithmetic_v<Sample> || sizeof(Sample) == 1) {
      return false;
    } else if constexpr (std::is_unsigned_v<Sample>) {
      return sample >= static_cast<Sample>(FillValues::kLowestHigh);
    } else {
      return (sample >= static_cast<Sample>(FillValues::kLowestHigh)) |
             (sample <= static_cast<Sample>(FillValues::kHighestLow));
    }
  }

  // Zeros in two bands that are never dark elsewhere are no shadow, but missing data, such as one date of a stack.
  int64_t mark_missing_zeros(const Sample* pixel, float* values) const {
    const auto is_zero = [&](int64_t band) { return pixel[band] == Sample{} && nodata_[band].value == Sample{}; };
    int64_t missing = 0;
    for (int64_t band = 0; band < bands_; ++band) missing += is_zero(band) && fill_->is_never_dark(band) ? 1 : 0;
    if (missing < 2) return 0;
    for (int64_t band = 0; band < bands_; ++band) {
      if (is_zero(band)) values[band] = std::numeric_limits<float>::quiet_NaN();
    }
    return missing;
  }

  // Makes the missing bands of a pixel NaN. False if too many are missing for it to be valid.
  bool mark_gaps(const Sample* pixel, float* values, RunFindings& found) const {
    int64_t nodata = 0;
    int64_t gaps = 0;
    bool is_finite = true;
    bool is_black = true;
    bool is_white = sizeof(Sample) == 1;
    for (int64_t band = 0; band < bands_; ++band) {
      const Sample sample = pixel[band];
      is_black = is_black && sample == Sample{};
      is_white = is_white && is_extreme(sample);
      const bool is_declared = nodata_[band].declared == sample;
      const bool is_nodata = is_declared || nodata_[band].value == sample;
      const bool is_number = is_nodata || always_finite_ || std::isfinite(values[band]);
      const bool is_gap = is_nodata ? is_declared || !nodata_[band].is_also_a_value
                                    : !is_number || (sizeof(Sample) > 1 && fill_ != nullptr && is_extreme(sample) &&
                                                     fill_->is_fill(band, real_value(sample)));
      is_finite = is_finite && is_number;
      nodata += is_nodata || is_gap ? 1 : 0;
      gaps += is_gap ? 1 : 0;
      if (is_gap) values[band] = std::numeric_limits<float>::quiet_NaN();
    }
    found.not_finite += is_finite ? 0 : 1;
    if (nodata >= too_many_nodata_) return false;
    if (nodata - gaps > 1 && fill_ != nullptr) gaps += mark_missing_zeros(pixel, values);
    if (sizeof(Sample) > 1 && fill_ != nullptr && is_extreme(pixel[0]) &&
        std::count(pixel, pixel + bands_, pixel[0]) == bands_ && fill_->is_fill_in_all_bands(real_value(pixel[0])))
      return false;
    found.has_gaps = found.has_gaps || gaps > 0;
    found.has_black = found.has_black || is_black;
    found.has_white = found.has_white || is_white;
    return true;
  }

  int64_t bands_;
  int64_t samples_per_pixel_;  // alpha comes last
  int64_t too_many_nodata_;
  const FillValues* fill_;
  std::vector<Scaling> scalings_;
  std::vector<Nodata> nodata_;
  bool is_uniform_ = false;
  bool has_two_nodata_ = false;
  bool always_finite_ = std::is_integral_v<Sample>;
};

}  // namespace delta::imagery
