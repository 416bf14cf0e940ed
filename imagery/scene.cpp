#include "imagery/scene.h"

#include <cmath>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "imagery/composites/composite.h"
#include "imagery/raster.h"

namespace delta::imagery {
namespace {

template <class Sample>
double real_value(Sample sample) {
  if constexpr (std::is_arithmetic_v<Sample>) {
    return static_cast<double>(sample);
  } else {
    return std::abs(sample);
  }
}

// Turns runs of raw pixels into values and validity.
template <class Sample>
class RunConverter {
 public:
  RunConverter(const RasterInfo& info, const std::vector<int>& bands, const ValidityRules& rules, bool has_alpha)
      : bands_(std::ssize(bands)),
        samples_per_pixel_(bands_ + (has_alpha ? 1 : 0)),
        too_many_nodata_(rules.nodata_rule == NodataRule::any ? 1 : bands_) {
    for (const int index : bands) {
      const BandInfo& band = info.bands[index];
      if (const auto nodata = nodata_of(band, rules.nodata_value)) {
        nodata_.push_back({std::ssize(scalings_), static_cast<Sample>(*nodata)});
      }
      scalings_.push_back({band.scale, band.offset});
      always_finite_ = always_finite_ && std::abs(band.scale) + std::abs(band.offset) < 1e10;
    }
    is_uniform_ = !has_alpha && std::ranges::count(scalings_, scalings_[0]) == bands_;
  }

  // Gives the number of pixels that are invalid only for not being finite.
  int64_t convert(const Sample* samples, int64_t count, float* values, uint8_t* valid) const {
    scale(samples, count, values);
    std::fill_n(valid, count, 1);
    if (is_surely_valid(samples, count, values)) return 0;

    int64_t not_finite = 0;
    for (int64_t pixel = 0; pixel < count; ++pixel, samples += samples_per_pixel_, values += bands_) {
      const bool absent = is_absent(samples);
      if (!absent && (always_finite_ || is_finite(values))) continue;
      not_finite += absent ? 0 : 1;
      valid[pixel] = 0;
      std::fill_n(values, bands_, 0.0F);
    }
    return not_finite;
  }

 private:
  struct Scaling {
    double scale;
    double offset;

    bool operator==(const Scaling&) const = default;
  };
  struct Nodata {
    int64_t band;
    Sample value;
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
    if (samples_per_pixel_ > bands_) return false;
    const int64_t length = count * bands_;
    int suspects = 0;
    for (size_t index = 0; index < nodata_.size(); ++index) {
      const Sample nodata = nodata_[index].value;
      if (index > 0 && nodata == nodata_[index - 1].value) continue;
      for (int64_t at = 0; at < length; ++at) suspects |= samples[at] == nodata ? 1 : 0;
    }
    if (always_finite_) return suspects == 0;
    for (int64_t at = 0; at < length; ++at) suspects |= std::isfinite(values[at]) ? 0 : 1;
    return suspects == 0;
  }

  bool is_absent(const Sample* pixel) const {
    if (samples_per_pixel_ > bands_ && pixel[bands_] == Sample{}) return true;
    int64_t matches = 0;
    for (const Nodata& nodata : nodata_) matches += pixel[nodata.band] == nodata.value ? 1 : 0;
    return matches >= too_many_nodata_;
  }

  bool is_finite(const float* values) const {
    return std::all_of(values, values + bands_, [](float value) { return std::isfinite(value); });
  }

  int64_t bands_;
  int64_t samples_per_pixel_;  // alpha comes last
  int64_t too_many_nodata_;
  std::vector<Scaling> scalings_;
  std::vector<Nodata> nodata_;
  bool is_uniform_ = false;
  bool always_finite_ = std::is_integral_v<Sample>;
};

struct AlphaCensus {
  int64_t not_clear = 0;
  int64_t opaque = 0;
};

// Counts in a few windows along the diagonal. Opaque is the largest value met, as 16-bit files often use 255.
void count_alpha(const RasterInfo& info, const std::shared_ptr<RasterCache>& cache, AlphaCensus& census) {
  constexpr int64_t kWindows = 5;
  constexpr int64_t kSide = 128;
  const Scene alpha(info, {*info.alpha_band()}, {.nodata_value = {NodataValue::Source::none}}, cache);
  std::vector<float> values;
  Pixels pixels;
  for (int64_t index = 0; index < kWindows; ++index) {
    alpha.read({info.size.rows * index / kWindows, info.size.columns * index / kWindows, kSide, kSide}, pixels);
    values.insert(values.end(), pixels.values.begin(), pixels.values.end());
  }
  std::erase(values, 0.0F);
  if (values.empty()) return;
  census.not_clear += std::ssize(values);
  census.opaque += std::count(values.begin(), values.end(), *std::max_element(values.begin(), values.end()));
}

}  // namespace

Scene::Scene(RasterInfo info, std::vector<int> bands, const ValidityRules& rules,
             const std::shared_ptr<RasterCache>& cache)
    : info_(std::make_shared<const RasterInfo>(std::move(info))),
      bands_(std::move(bands)),
      rules_(rules),
      alpha_(rules.alpha == Alpha::mask ? info_->alpha_band() : std::nullopt) {
  DELTA_ASSERT(!bands_.empty());
  if (info_->composite) {
    reader_ = info_->composite->open(bands_, rules_, cache);
    return;
  }
  std::vector<int> decoded = bands_;
  if (alpha_) decoded.push_back(*alpha_);
  raster_ = std::make_shared<const Raster>(info_, std::move(decoded), cache);
  if (info_->has_mask) mask_ = std::make_shared<const Raster>(info_, std::vector<int>{}, cache);
}

void Scene::read(const Window& window, Pixels& pixels) const {
  reader_ ? read_composite(window, pixels) : read_file(window, pixels);
  for (int64_t pixel = 0; (reader_ || fill_ != 0) && pixel < window.area(); ++pixel) {
    if (pixels.valid[pixel] == 0) std::fill_n(&pixels.values[pixel * band_count()], band_count(), fill_);
  }
}

void Scene::read_composite(const Window& window, Pixels& pixels) const {
  reader_->read(window, pixels);
  for (size_t place = 0; place < bands_.size(); ++place) {
    const BandInfo& band = info_->bands[bands_[place]];
    if (band.scale == 1 && band.offset == 0) continue;
    for (size_t at = place; at < pixels.values.size(); at += bands_.size()) {
      pixels.values[at] = static_cast<float>(pixels.values[at] * band.scale + band.offset);
    }
  }
}

void Scene::read_file(const Window& window, Pixels& pixels) const {
  pixels.window = window;
  pixels.not_finite = 0;
  if (intersection(window, whole(size())) != window) {
    pixels.values.clear();
    pixels.valid.clear();
  }
  pixels.values.resize(window.area() * band_count());
  pixels.valid.resize(window.area());
  with_pixel_type(raster_->type(), [&](auto zero) {
    using Sample = decltype(zero);
    const RunConverter<Sample> converter(*info_, bands_, rules_, alpha_.has_value());
    raster_->for_each_run<Sample>(window, [&](const Sample* samples, int64_t first, int64_t count) {
      pixels.not_finite +=
          converter.convert(samples, count, &pixels.values[first * band_count()], &pixels.valid[first]);
    });
  });
  if (mask_) apply_mask(pixels);
}

void Scene::fill_with_nodata() {
  constexpr float kLargestFill = 1e10;
  const float nodata = scaled_nodata(info_->bands[bands_[0]], rules_.nodata_value).value_or(0);
  if (std::abs(nodata) < kLargestFill) fill_ = nodata;
}

void Scene::apply_mask(Pixels& pixels) const {
  mask_->for_each_run<uint8_t>(pixels.window, [&](const uint8_t* mask, int64_t first, int64_t count) {
    for (int64_t pixel = first; pixel < first + count; ++pixel) {
      if (mask[pixel - first] != 0) continue;
      pixels.valid[pixel] = 0;
      std::fill_n(&pixels.values[pixel * band_count()], band_count(), 0.0F);
    }
  });
}

bool Scene::surely_invalid(const Window& window) const {
  if (intersection(window, whole(size())).empty()) return true;
  if (reader_) return reader_->surely_invalid(window);
  const BandInfo& band = info_->bands[bands_[0]];
  const long double fill = band.nodata.value_or(0);
  const bool fill_is_invalid = std::isnan(fill) ||
                               (rules_.nodata_value.source == NodataValue::Source::file && band.nodata) ||
                               nodata_of(band, rules_.nodata_value) == fill;
  return fill_is_invalid && raster_->stores_nothing_in(window);
}

bool Scene::declares_validity() const {
  if (reader_) return reader_->declares_validity();
  return mask_ || alpha_ || rules_.nodata_value.source != NodataValue::Source::file || info_->bands[bands_[0]].nodata;
}

Alpha judge_alpha(const std::vector<RasterInfo>& files, const std::shared_ptr<RasterCache>& cache) {
  constexpr int kMostFiles = 8;
  constexpr double kOpaqueShareOfMask = 0.8;  // leaves room for feathered edges
  AlphaCensus census;
  int judged = 0;
  for (const RasterInfo& info : files) {
    if (!info.alpha_band() || judged == kMostFiles) continue;
    count_alpha(info, cache, census);
    ++judged;
  }
  if (judged == 0) return Alpha::automatic;
  return census.opaque >= kOpaqueShareOfMask * census.not_clear ? Alpha::mask : Alpha::data;
}

}  // namespace delta::imagery
