#include "imagery/scene.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/wording.h"
#include "imagery/raster.h"

namespace delta::imagery {
namespace {

template <class Sample>
struct BandRule {
  bool has_nodata;
  Sample nodata;
  double scale;
  double offset;
};

template <class Sample>
double real_value(Sample sample) {
  if constexpr (std::is_arithmetic_v<Sample>) {
    return static_cast<double>(sample);
  } else {
    return std::abs(sample);
  }
}

[[noreturn]] void fail_on_band_name(const RasterInfo& info, const std::string& name) {
  std::vector<std::string> names;
  for (const BandInfo& band : info.bands) {
    if (!band.name.empty()) names.push_back(band.name);
  }
  throw Error(fmt::format("'{}' has no band named '{}'", info.path.string(), name),
              names.empty() ? "its bands have no names; choose them by number, from 1" : suggest_name(name, names));
}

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
  std::vector<int> decoded = bands_;
  if (alpha_) decoded.push_back(*alpha_);
  raster_ = std::make_shared<const Raster>(info_, std::move(decoded), cache);
  if (info_->has_mask) mask_ = std::make_shared<const Raster>(info_, std::vector<int>{}, cache);
}

template <class Sample>
void Scene::convert(Pixels& pixels) const {
  std::vector<BandRule<Sample>> rules;
  for (const int index : bands_) {
    const BandInfo& band = info_->bands[index];
    const std::optional<long double> nodata = nodata_of(band, rules_.nodata_value);
    rules.push_back({nodata.has_value(), static_cast<Sample>(nodata.value_or(0)), band.scale, band.offset});
  }
  const int bands = band_count();
  const int too_many_nodata = rules_.nodata_rule == NodataRule::any ? 1 : bands;
  const bool has_alpha = alpha_.has_value();

  raster_->for_each_run<Sample>(pixels.window, [&](const Sample* samples, int64_t first, int64_t count) {
    float* values = &pixels.values[first * bands];
    for (int64_t pixel = first; pixel < first + count; ++pixel, values += bands, samples += bands + has_alpha) {
      int nodata = 0;
      bool finite = true;
      for (int band = 0; band < bands; ++band) {
        const BandRule<Sample>& rule = rules[band];
        nodata += rule.has_nodata && samples[band] == rule.nodata;
        values[band] = static_cast<float>(real_value(samples[band]) * rule.scale + rule.offset);
        finite &= std::isfinite(values[band]);
      }
      const bool present = nodata < too_many_nodata && !(has_alpha && samples[bands] == Sample{});
      pixels.not_finite += present && !finite;
      pixels.valid[pixel] = present && finite;
      if (!present || !finite) std::fill_n(values, bands, 0.0F);
    }
  });
}

void Scene::read(const Window& window, Pixels& pixels) const {
  pixels.window = window;
  pixels.values.assign(window.area() * band_count(), 0);
  pixels.valid.assign(window.area(), 0);
  pixels.not_finite = 0;
  with_pixel_type(raster_->type(), [&](auto zero) { convert<decltype(zero)>(pixels); });
  if (!mask_) return;
  mask_->for_each_run<uint8_t>(window, [&](const uint8_t* mask, int64_t first, int64_t count) {
    for (int64_t pixel = first; pixel < first + count; ++pixel) {
      if (mask[pixel - first] != 0) continue;
      pixels.valid[pixel] = 0;
      std::fill_n(&pixels.values[pixel * band_count()], band_count(), 0.0F);
    }
  });
}

bool Scene::surely_invalid(const Window& window) const {
  const BandInfo& band = info_->bands[bands_[0]];
  const long double fill = band.nodata.value_or(0);
  const bool fill_is_invalid = std::isnan(fill) ||
                               (rules_.nodata_value.source == NodataValue::Source::file && band.nodata) ||
                               nodata_of(band, rules_.nodata_value) == fill;
  return fill_is_invalid && raster_->stores_nothing_in(window);
}

bool Scene::declares_validity() const {
  return mask_ || alpha_ || rules_.nodata_value.source != NodataValue::Source::file || info_->bands[bands_[0]].nodata;
}

int count_data_bands(const RasterInfo& info, Alpha alpha) {
  return static_cast<int>(info.bands.size()) - (alpha == Alpha::mask && info.alpha_band() ? 1 : 0);
}

std::optional<int> find_band(const RasterInfo& info, const std::string& name) {
  for (size_t index = 0; index < info.bands.size(); ++index) {
    if (!name.empty() && lower_case(info.bands[index].name) == lower_case(name)) return static_cast<int>(index);
  }
  return std::nullopt;
}

std::vector<int> choose_bands(const RasterInfo& info, const std::vector<BandChoice>& choices, Alpha alpha) {
  const int available = count_data_bands(info, alpha);
  std::vector<int> bands(choices.empty() ? available : 0);
  std::iota(bands.begin(), bands.end(), 0);
  for (const BandChoice& choice : choices) {
    const std::string* name = std::get_if<std::string>(&choice);
    const std::optional<int> band = name != nullptr ? find_band(info, *name) : std::get<int>(choice) - 1;
    if (!band) fail_on_band_name(info, *name);
    if (*band < 0 || *band >= available) {
      throw Error(fmt::format("band {} is chosen, but '{}' has {}", *band + 1, info.path.string(),
                              count_of(available, "data band")),
                  *band == info.alpha_band() ? "that band is taken as a mask; set images.alpha: data to use it"
                                             : "correct images.bands; bands are counted from 1");
    }
    bands.push_back(*band);
  }
  return bands;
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
