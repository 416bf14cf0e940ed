#include "ml/data/inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/wording.h"
#include "delta/tensor/random.h"
#include "imagery/band_statistics.h"
#include "imagery/composites/composite.h"
#include "imagery/products/products.h"
#include "imagery/scene.h"

namespace delta::ml {
namespace {

using imagery::Alpha;
using imagery::RasterInfo;
using StepKind = imagery::PreprocessingStep::Kind;

// Empty if either side has no names, or if they have none in common: many programs fill them with the file's name.
std::vector<int> match_by_name(const RasterInfo& info, const InputDescription& inputs) {
  std::vector<int> bands;
  std::vector<std::string> missing;
  for (const InputBand& band : inputs.read_bands()) {
    if (band.name.empty()) return {};
    if (const std::optional<int> index = find_like(info, band.name, band.common_name)) {
      bands.push_back(*index);
    } else {
      missing.push_back(band.common_name.empty() ? band.name : fmt::format("{} ({})", band.name, band.common_name));
    }
  }
  // The names of a foreign model's bands are the user's choice, and so they must be there.
  if ((bands.empty() && !inputs.raw_values) || missing.empty()) return bands;
  std::vector<std::string> present;
  for (const imagery::BandInfo& band : info.bands) present.push_back(band.name.empty() ? "(no name)" : band.name);
  throw Error(fmt::format("{} {} missing from '{}', whose bands are {}", join(missing),
                          missing.size() == 1 ? "is" : "are", info.path.string(), join(present)),
              "give the model an image with all the bands that it was trained on, under the same names");
}

std::vector<int> match_by_number(const RasterInfo& info, const InputDescription& inputs, Alpha alpha) {
  if (const int present = count_data_bands(info, alpha); inputs.file_bands > 0 && present != inputs.file_bands) {
    throw Error(
        fmt::format("'{}' has {}{}, but the model was trained on images of {}", info.path.string(),
                    count_of(present, "band"), alpha == Alpha::mask && info.alpha_band() ? " and an alpha mask" : "",
                    count_of(inputs.file_bands, "band")),
        "give it the same bands in the same order; gdal_translate -b can pick them");
  }
  std::vector<imagery::BandChoice> numbers;
  for (const InputBand& band : inputs.read_bands()) numbers.emplace_back(band.number);
  return choose_bands(info, numbers, alpha);
}

// Values in smaller units often lie within the trained range, but crowd into a sliver of it, away from its middle.
bool out_of_range(const InputBand& band, const imagery::BandStatistics& seen, int index) {
  constexpr double kSliver = 0.05;
  const double range = band.maximum - band.minimum;
  const bool outside = seen.mean(index) < band.minimum - range / 4 || seen.mean(index) > band.maximum + range / 4;
  const bool wild = seen.minimum(index) < band.minimum - 20 * range || seen.maximum(index) > band.maximum + 20 * range;
  const bool crowded = seen.maximum(index) - seen.minimum(index) < kSliver * band.deviation &&
                       std::abs(seen.mean(index)) < kSliver * std::abs(band.mean);
  return range > 0 && (outside || wild || crowded);
}

// The statistics of a band as the plan's steps, a cube root and bounds, leave it, in the units of the files.
InputBand without_outliers(const InputDescription& inputs, size_t index) {
  InputBand band = inputs.bands[index];
  const imagery::PreprocessingSteps& steps = inputs.steps;
  const bool has_roots = steps.size() == 2 && steps[0].kind == StepKind::cbrt;
  if ((steps.size() != 1 && !has_roots) || steps.back().kind != StepKind::clip) return band;
  if (steps.back().arguments.size() != 2 * inputs.bands.size()) return band;
  const bool is_rooted = has_roots && (steps[0].arguments.empty() || steps[0].arguments[index] != 0);
  const auto in_units = [&](double value) { return is_rooted ? value * value * value : value; };
  const double low = in_units(steps.back().arguments[2 * index]);
  const double high = in_units(steps.back().arguments[2 * index + 1]);
  if (band.minimum >= low && band.maximum <= high) return band;
  band.minimum = std::max(band.minimum, low);
  band.maximum = std::min(band.maximum, high);
  band.mean = in_units(band.mean_after_steps);
  band.deviation = in_units(band.mean_after_steps + band.deviation_after_steps) - band.mean;
  return band;
}

void check_substituted(const InputDescription& inputs, std::span<float> values, std::span<const uint8_t> valid) {
  for (size_t index = 0; index < values.size(); ++index) {
    if (!std::isnan(values[index])) continue;
    if (valid[index / inputs.bands.size()] != 0) {
      throw Error("an image holds a value for which the preprocessing step 'substitute' has no entry",
                  "its mapping is indexed by the pixel's value, from 0; lengthen it, or clip the values first");
    }
    values[index] = 0;
  }
}

void apply_steps(const InputDescription& inputs, std::span<float> values, std::span<const uint8_t> valid,
                 const TrainingChanges& changes) {
  for (const imagery::PreprocessingStep& step : inputs.steps) {
    apply_step(step, values);
    if (step.kind == StepKind::substitute) check_substituted(inputs, values, valid);
    if (step.kind != StepKind::gauss_mult_noise || changes.noise == nullptr) continue;
    for (float& value : values) value *= static_cast<float>(1 + step.arguments[0] * changes.noise->normal());
  }
  if (changes.brightness == 1) return;
  for (float& value : values) value *= changes.brightness;
}

float mean_after_steps(const InputDescription& inputs, size_t band) {
  return static_cast<float>(inputs.steps.empty() ? inputs.bands[band].mean : inputs.bands[band].mean_after_steps);
}

// Without an early exit, so that it is vectorised.
bool has_nan(std::span<const float> values) {
  int found = 0;
  for (const float value : values) found |= std::isnan(value) ? 1 : 0;
  return found != 0;
}

// Fills and standardises. The bands' constants are repeated for several pixels, so that the loop over interleaved
// values is flat and vectorised for any number of bands.
class LastStep {
 public:
  explicit LastStep(const InputDescription& inputs)
      : bands_(inputs.bands.size()), period_(bands_ * kPixels), constants_(3 * period_) {
    for (size_t band = 0; band < bands_; ++band) {
      const float mean = mean_after_steps(inputs, band);
      const Standardisation last = standardisation_of(inputs, band);
      for (size_t at = band; at < period_; at += bands_) {
        constants_[at] = mean;
        constants_[period_ + at] = last.shift;
        constants_[2 * period_ + at] = last.gain;
      }
    }
  }

  void fill_invalid(std::span<float> values, std::span<const uint8_t> valid) const {
    if (std::memchr(valid.data(), 0, valid.size()) == nullptr) return;
    for (size_t pixel = 0; pixel < valid.size(); ++pixel) {
      if (valid[pixel] == 0) std::copy_n(constants_.data(), bands_, &values[pixel * bands_]);
    }
  }

  void standardise(std::span<float> values) const {
    const float* means = constants_.data();
    const float* shifts = means + period_;
    const float* gains = shifts + period_;
    for (size_t first = 0; first < values.size(); first += period_) {
      float* __restrict run = &values[first];
      const size_t length = std::min(period_, values.size() - first);
      for (size_t at = 0; at < length; ++at) {
        const float mean = means[at];
        run[at] = ((std::isnan(run[at]) ? mean : run[at]) - shifts[at]) * gains[at];
      }
    }
  }

 private:
  static constexpr size_t kPixels = 16;  // a multiple of any vector's floats

  size_t bands_;
  size_t period_;
  std::vector<float> constants_;  // means, shifts and gains
};

// What the config says of the files at hand comes first.
void complete_source(imagery::SourceSettings& source, const imagery::TrainedSource& trained) {
  source.trained = trained;
  if (!source.nodata_value) source.nodata_value = trained.nodata_value;
  if (!source.nodata_rule) source.nodata_rule = trained.nodata_rule;
  if (source.alpha == Alpha::automatic) source.alpha = trained.alpha;
  if (!source.fills) source.fills = trained.fills;
  if (source.mask && source.mask->values.empty() && source.mask->bits.empty()) {
    source.mask->values = trained.mask_values;
    source.mask->bits = trained.mask_bits;
  }
  const bool had_mask = !trained.mask_values.empty() || !trained.mask_bits.empty();
  if (!had_mask || source.mask || source.declines_mask || source.reading.quality_mask == true) return;
  log::warning(fmt::format("the source '{}' had a mask in training and has none here, so clouds are taken as ground",
                           source.name),
               "give it this ground's mask.files, or write 'mask: ~' to do without");
}

}  // namespace

bool is_band(const imagery::BandChoice& choice, const InputBand& band) {
  if (const int* number = std::get_if<int>(&choice)) return *number == band.number;
  return imagery::find_band({.bands = {{.name = band.name, .common_name = band.common_name}}},
                            std::get<std::string>(choice))
      .has_value();
}

bool same_in_prediction(Preprocessing first, Preprocessing second) {
  for (Preprocessing* each : {&first, &second}) {
    std::erase_if(each->steps, [](const auto& step) { return step.kind == StepKind::gauss_mult_noise; });
    // Standardising undoes any scaling just before it.
    while (each->standardised && !each->steps.empty() && each->steps.back().kind == StepKind::scale) {
      each->steps.pop_back();
    }
  }
  return first.standardised == second.standardised && first.steps == second.steps;
}

std::optional<double> default_scale(imagery::ImageType type) {
  if (type == imagery::ImageType::tiff || type == imagery::ImageType::worldview) return 1024;
  if (type == imagery::ImageType::landsat) return 120;
  return std::nullopt;
}

Error no_default_scale() {
  return Error("the preprocessing step 'scale' has no default factor for npy and sentinel1 files",
               "set dataset.images.preprocess to [{scale: {factor: N}}], to [standardize], or to []");
}

std::string describe(const Preprocessing& preprocessing) {
  std::vector<std::string> parts;
  for (const imagery::PreprocessingStep& step : preprocessing.steps) parts.push_back(describe(step));
  if (preprocessing.standardised) parts.emplace_back("standardised");
  return parts.empty() ? "not preprocessed" : join(parts);
}

void set_preprocessing(const Preprocessing& preprocessing, InputDescription& inputs) {
  for (const imagery::PreprocessingStep& step : preprocessing.steps) {
    const size_t listed = imagery::listed_bands(step);
    if (listed == 0 || listed == inputs.bands.size()) continue;
    throw Error(fmt::format("the preprocessing step '{}' is written for {}, but there are {}",
                            imagery::preprocessing_step_names()[static_cast<size_t>(step.kind)],
                            count_of(static_cast<int64_t>(listed), "band"), inputs.bands.size()),
                "give it an entry for each band");
  }
  inputs.steps = preprocessing.steps;
  inputs.standardised = preprocessing.standardised;
  if (preprocessing.means.empty()) return;
  if (preprocessing.means.size() != inputs.bands.size()) {
    throw Error(fmt::format("'standardize' has {}, but there are {}", count_of(std::ssize(preprocessing.means), "mean"),
                            count_of(std::ssize(inputs.bands), "band")),
                "give a mean and a deviation for each band");
  }
  for (size_t band = 0; band < inputs.bands.size(); ++band) {
    InputBand& own = inputs.bands[band];
    (inputs.steps.empty() ? own.mean : own.mean_after_steps) = preprocessing.means[band];
    (inputs.steps.empty() ? own.deviation : own.deviation_after_steps) = preprocessing.deviations[band];
  }
}

bool agrees_with(const Preprocessing& given, const InputDescription& inputs) {
  if (!same_in_prediction(given, inputs.preprocessing())) return false;
  if (given.means.empty()) return true;
  InputDescription changed = inputs;
  if (given.means.size() == inputs.bands.size()) set_preprocessing(given, changed);
  return given.means.size() == inputs.bands.size() && changed == inputs;
}

Standardisation standardisation_of(const InputDescription& inputs, size_t band) {
  const InputBand& known = inputs.bands[band];
  if (!inputs.standardised) return {.gain = known.deviation > 0 ? 1.0F : 0.0F};
  const double deviation = inputs.steps.empty() ? known.deviation : known.deviation_after_steps;
  return {mean_after_steps(inputs, band), deviation > 0 ? static_cast<float>(1 / deviation) : 0};
}

void preprocess_steps(const InputDescription& inputs, std::span<float> values, std::span<const uint8_t> valid,
                      const TrainingChanges& changes) {
  std::vector<size_t> missing;
  const bool any_missing = !inputs.steps.empty() && has_nan(values);
  for (size_t at = 0; any_missing && at < values.size(); ++at) {
    if (std::isnan(values[at])) values[missing.emplace_back(at)] = 0;
  }
  apply_steps(inputs, values, valid, changes);
  for (const size_t at : missing) values[at] = std::numeric_limits<float>::quiet_NaN();
}

void preprocess(const InputDescription& inputs, std::span<float> values, std::span<const uint8_t> valid,
                const TrainingChanges& changes) {
  const size_t bands = inputs.bands.size();
  DELTA_ASSERT(values.size() == valid.size() * bands);
  const LastStep last(inputs);
  // In runs that stay in the first-level cache.
  constexpr size_t kRun = 512;
  for (size_t first = 0; first < valid.size(); first += kRun) {
    const size_t count = std::min(kRun, valid.size() - first);
    const std::span<float> run = values.subspan(first * bands, count * bands);
    preprocess_steps(inputs, run, valid.subspan(first, count), changes);
    if (inputs.fill != Fill::nodata) last.fill_invalid(run, valid.subspan(first, count));
    last.standardise(run);
  }
}

void forget_declared_units(RasterInfo& info) {
  for (imagery::BandInfo& band : info.bands) {
    band.scale = 1;
    band.offset = 0;
  }
}

void keep_sources(const imagery::ImageSettings& settings, InputDescription& inputs) {
  if (settings.sources.empty()) return;
  inputs.grid = settings.grid.empty() ? settings.sources[0].name : settings.grid;
  for (const imagery::SourceSettings& source : settings.sources) {
    const imagery::MaskSettings mask = source.mask.value_or(imagery::MaskSettings());
    inputs.sources.push_back({source.name, source.reading, source.bands, source.nodata_value, source.nodata_rule,
                              source.alpha, source.fills.value_or(false), mask.values, mask.bits});
  }
}

imagery::ImageSettings for_model(imagery::ImageSettings settings, const InputDescription& inputs) {
  settings.trained = inputs.reading;
  if (settings.reading.pixel_size == imagery::kModelsPixelSize) settings.reading.pixel_size = inputs.pixel_size;
  for (imagery::SourceSettings& source : settings.sources) {
    const auto trained = std::ranges::find(inputs.sources, source.name, &imagery::TrainedSource::name);
    if (trained == inputs.sources.end()) continue;
    complete_source(source, *trained);
    if (settings.grid.empty() && inputs.grid.substr(0, inputs.grid.find('.')) == source.name)
      settings.grid = inputs.grid;
  }
  return settings;
}

imagery::Scene scene_with_indices(RasterInfo info, std::vector<int> bands, const InputDescription& inputs,
                                  const imagery::ValidityRules& rules,
                                  const std::shared_ptr<imagery::RasterCache>& cache) {
  const std::span<const InputBand> trained = inputs.read_bands();
  for (size_t index = 0; index < trained.size(); ++index) {
    const bool is_nasas = inputs.raw_values && trained[index].units.empty();
    check_units(info, bands[index], is_nasas ? imagery::kDigitalNumbers : trained[index].units, "the model takes");
  }
  // One of the model's own bands is where that was found, whatever this file calls it.
  const auto operand = [&](const imagery::BandChoice& choice) {
    const auto found = std::ranges::find_if(trained, [&](const InputBand& band) { return is_band(choice, band); });
    return found != trained.end() ? bands[found - trained.begin()] : choose_bands(info, {choice}, rules.alpha)[0];
  };
  std::vector<imagery::BandPair> pairs;
  for (const imagery::BandIndex& index : inputs.indices)
    pairs.push_back({index.name, operand(index.first), operand(index.second)});
  for (size_t index = 0; index < pairs.size(); ++index) bands.push_back(static_cast<int>(info.bands.size() + index));
  if (!pairs.empty()) info = with_indices(std::move(info), std::move(pairs));
  imagery::Scene scene(std::move(info), std::move(bands), rules, cache);
  if (inputs.fill == Fill::nodata) scene.fill_with_nodata();
  return scene;
}

imagery::Scene open_for_model(RasterInfo info, const InputDescription& inputs,
                              const std::shared_ptr<imagery::RasterCache>& cache) {
  imagery::ValidityRules rules = inputs.validity;
  if (inputs.raw_values) {
    forget_declared_units(info);
    if (rules.alpha == Alpha::automatic && std::ssize(info.bands) == inputs.file_bands) rules.alpha = Alpha::data;
  }
  // The training files had no alpha band, so the model cannot say what this one is.
  if (rules.alpha == Alpha::automatic && info.alpha_band()) {
    rules.alpha = *info.alpha_band() == inputs.file_bands ? Alpha::mask : imagery::judge_alpha({info}, cache);
  }
  std::vector<int> bands = match_by_name(info, inputs);
  if (bands.empty()) bands = match_by_number(info, inputs, rules.alpha);
  if (!std::equal(bands.begin(), bands.end(), inputs.bands.begin(),
                  [](int index, const InputBand& band) { return index + 1 == band.number; })) {
    log::note(fmt::format("The bands of '{}' are matched to the model's by name", info.path.string()));
  }
  return scene_with_indices(std::move(info), std::move(bands), inputs, rules, cache);
}

bool warn_if_out_of_range(const InputDescription& inputs, const imagery::BandStatistics& statistics,
                          const std::string& what) {
  for (int index = 0; statistics.count() > 0 && index < std::ssize(inputs.bands); ++index) {
    const InputBand band = without_outliers(inputs, index);
    if (!statistics.has_values(index)) continue;
    // Outliers in this imagery are clipped as well, and spoil only its statistics.
    const bool is_clipped = band != inputs.bands[index];
    const bool overlaps = statistics.minimum(index) < band.mean && statistics.maximum(index) > band.mean;
    if ((is_clipped && overlaps) || !out_of_range(band, statistics, index)) continue;
    log::warning(
        fmt::format("the values of {} are far from the range that the model was trained on, so the result is "
                    "likely to be wrong: band {} runs from {:g} to {:g}, and ran from {:g} to {:g} in training",
                    what, band.name.empty() ? std::to_string(band.number) : band.name, statistics.minimum(index),
                    statistics.maximum(index), band.minimum, band.maximum),
        "check the units and the nodata value; a scale and offset that the file declares are applied, and images.scale "
        "and images.offset give others");
    return true;
  }
  return false;
}

}  // namespace delta::ml
