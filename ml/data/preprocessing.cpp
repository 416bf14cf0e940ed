// The arithmetic that turns a scene's values into a network's input. It is declared in inputs.h.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/wording.h"
#include "ml/data/inputs.h"

namespace delta::ml {
namespace {

using StepKind = imagery::PreprocessingStep::Kind;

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

BandSpread spread_after_steps(const InputDescription& inputs, size_t band) {
  const InputBand& own = inputs.bands[band];
  if (inputs.steps.empty()) return {static_cast<float>(own.mean), static_cast<float>(own.deviation)};
  return {static_cast<float>(own.mean_after_steps), static_cast<float>(own.deviation_after_steps)};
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
      const float mean = spread_after_steps(inputs, band).mean;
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

}  // namespace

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
  if (given.means.size() != inputs.bands.size()) return false;
  InputDescription changed = inputs;
  set_preprocessing(given, changed);
  return changed == inputs;
}

Standardisation standardisation_of(const InputDescription& inputs, size_t band) {
  const InputBand& known = inputs.bands[band];
  if (!inputs.standardised) return {.gain = known.deviation > 0 ? 1.0F : 0.0F};
  const double deviation = inputs.steps.empty() ? known.deviation : known.deviation_after_steps;
  return {spread_after_steps(inputs, band).mean, deviation > 0 ? static_cast<float>(1 / deviation) : 0};
}

std::vector<BandSpread> spreads_of(const InputDescription& inputs) {
  std::vector<BandSpread> spreads;
  for (size_t band = 0; band < inputs.bands.size(); ++band) {
    const auto [mean, deviation] = spread_after_steps(inputs, band);
    const auto [shift, gain] = standardisation_of(inputs, band);
    spreads.push_back({(mean - shift) * gain, deviation * gain});
  }
  return spreads;
}

void preprocess_steps(const InputDescription& inputs, std::span<float> values, std::span<const uint8_t> valid,
                      const TrainingChanges& changes) {
  std::vector<size_t> missing;
  const bool any_missing = !inputs.steps.empty() && has_nan(values);
  for (size_t at = 0; any_missing && at < values.size(); ++at) {
    if (std::isnan(values[at])) values[missing.emplace_back(at)] = 0;
  }
  for (const imagery::PreprocessingStep& step : inputs.steps) {
    apply_step(step, values);
    if (step.kind == StepKind::substitute) check_substituted(inputs, values, valid);
    if (step.kind != StepKind::gauss_mult_noise || changes.noise == nullptr) continue;
    for (float& value : values) value *= static_cast<float>(1 + step.arguments[0] * changes.noise->normal());
  }
  if (changes.brightness != 1) {
    for (float& value : values) value *= changes.brightness;
  }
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

}  // namespace delta::ml
