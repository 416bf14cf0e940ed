#include "ml/novelty/trained_range.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "imagery/scenes/band_statistics.h"

namespace delta::ml {
namespace {

using StepKind = imagery::PreprocessingStep::Kind;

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

constexpr double kByte = 255;

bool has_whole_extremes(const InputBand& band) {
  return band.minimum == std::floor(band.minimum) && band.maximum == std::floor(band.maximum);
}

// One band with small values may as well be a height.
bool was_trained_on_bytes(std::span<const InputBand> bands) {
  const auto fits = [](const InputBand& band) {
    return has_whole_extremes(band) && band.minimum >= 0 && band.maximum <= kByte;
  };
  return std::ranges::all_of(bands, fits) && (bands.size() >= 3 || bands.front().maximum == kByte);
}

struct SampledBand {
  double median = 0;
  double maximum = 0;
  bool holds_bytes = false;
};

bool holds_bytes(const imagery::BandInfo& band) {
  return band.type == imagery::PixelType::uint8 && band.scale == 1 && band.offset == 0 && !band.is_scaled;
}

// Snow is some ten times as bright as the brightest of a forest. Other units make a difference of 255 times or more.
bool is_in_other_units(const InputDescription& inputs, size_t index, const SampledBand& given) {
  constexpr double kLargestRatio = 30;
  const InputBand band = without_outliers(inputs, index);
  const double median = given.median;
  const bool is_far_larger =
      std::abs(median) > kLargestRatio * std::max(std::abs(band.minimum), std::abs(band.maximum));
  const bool is_no_byte = median > 2 * kByte && was_trained_on_bytes(inputs.read_bands());
  const bool is_only_byte = given.holds_bytes && band.mean > kByte;
  const bool is_in_decibels = band.minimum >= 0 && median < -10 * (band.mean + band.deviation);
  // Black ground has counts of 0 or 1, but none between.
  const bool had_counts = has_whole_extremes(inputs.bands[index]) || inputs.read_bands().size() >= 3;
  const bool are_fractions = had_counts && band.mean > kLargestRatio && median > 0 && median < 1 && given.maximum < 2;
  return is_far_larger || is_no_byte || is_only_byte || is_in_decibels || are_fractions;
}

std::string name_in_messages(const InputBand& band) {
  return band.name.empty() ? fmt::format("band {}", band.number) : fmt::format("the band '{}'", band.name);
}

// How many deviations each median is from the trained mean; 0 where that is unknown.
std::vector<double> deviations_away(const InputDescription& inputs, const std::vector<double>& medians) {
  std::vector<double> distances;
  for (size_t index = 0; index < medians.size(); ++index) {
    const InputBand band = without_outliers(inputs, index);
    const bool is_known = band.deviation > 0 && band.minimum < band.maximum && !std::isnan(medians[index]);
    distances.push_back(is_known ? std::abs(medians[index] - band.mean) / band.deviation : 0);
  }
  return distances;
}

constexpr double kFamiliarDeviations = 3;

bool is_far_from_means(const InputDescription& inputs, const std::vector<double>& medians) {
  const std::vector<double> distances = deviations_away(inputs, medians);
  const double squares = std::inner_product(distances.begin(), distances.end(), distances.begin(), 0.0);
  return squares > kFamiliarDeviations * kFamiliarDeviations * static_cast<double>(distances.size());
}

}  // namespace

bool knows_its_range(const InputDescription& inputs) {
  return std::ranges::any_of(inputs.bands, [](const InputBand& band) { return band.minimum < band.maximum; });
}

std::optional<RangeFault> find_range_fault(const imagery::Scene& scene, const InputDescription& inputs,
                                           std::span<const float> values) {
  const int64_t count = std::ssize(values) / std::ssize(inputs.bands);
  if (count == 0) return std::nullopt;
  imagery::BandStatistics statistics(static_cast<int>(inputs.bands.size()));
  statistics.add({{0, 0, 1, count}, {values.begin(), values.end()}, std::vector<uint8_t>(count, 1)});
  const std::vector<double> medians = band_medians(values, inputs.bands.size());
  std::optional<RangeFault> fault;
  int judged = 0;
  int in_other_units = 0;
  for (int index = 0; index < std::ssize(inputs.bands); ++index) {
    const InputBand band = without_outliers(inputs, index);
    if (!statistics.has_values(index) || band.minimum >= band.maximum) continue;
    const bool is_read = index < std::ssize(inputs.read_bands());
    const SampledBand given{medians[index], statistics.maximum(index),
                            holds_bytes(scene.info().bands[scene.bands()[index]])};
    const bool has_other_units = is_read && is_in_other_units(inputs, index, given);
    judged += is_read ? 1 : 0;
    in_other_units += has_other_units ? 1 : 0;
    // Outliers in this imagery are clipped as well, and spoil only its statistics.
    const bool is_clipped = band != inputs.bands[index];
    const bool overlaps = statistics.minimum(index) < band.mean && statistics.maximum(index) > band.mean;
    if (fault || (!has_other_units && ((is_clipped && overlaps) || !out_of_range(band, statistics, index)))) continue;
    fault = {fmt::format("{} runs from {:g} to {:g}, and ran from {:g} to {:g} in training", name_in_messages(band),
                         statistics.minimum(index), statistics.maximum(index), band.minimum, band.maximum)};
  }
  if (fault) fault->is_certain = 2 * in_other_units > judged;
  if (!fault && is_far_from_means(inputs, medians)) fault = {describe_farthest_band(inputs, medians)};
  return fault;
}

std::string describe_farthest_band(const InputDescription& inputs, const std::vector<double>& medians) {
  const std::vector<double> distances = deviations_away(inputs, medians);
  const size_t index = std::ranges::max_element(distances) - distances.begin();
  const InputBand band = without_outliers(inputs, index);
  return fmt::format("{} is around {:.5g}, and was around {:.5g} in training", name_in_messages(band), medians[index],
                     band.mean);
}

SeenPixels seen_by_moments(const InputDescription& inputs) {
  SeenPixels seen{.clusters = {PixelCluster()}};
  PixelCluster& cluster = seen.clusters.front();
  for (const auto& [mean, deviation] : spreads_of(inputs)) {
    seen.centre.push_back(mean);
    seen.gains.push_back(deviation > 0 ? 1 / deviation : 0);
    cluster.root.resize(cluster.root.size() + cluster.mean.size());
    cluster.root.push_back(1);
    cluster.mean.push_back(0);
  }
  seen.limit = kFamiliarDeviations * std::sqrt(seen.dimensions());
  return seen;
}

std::vector<double> band_medians(std::span<const float> values, size_t bands) {
  std::vector<double> medians;
  std::vector<float> own;
  for (size_t band = 0; band < bands; ++band) {
    own.clear();
    for (size_t at = band; at < values.size(); at += bands) {
      if (!std::isnan(values[at])) own.push_back(values[at]);
    }
    const auto middle = own.begin() + std::ssize(own) / 2;
    std::ranges::nth_element(own, middle);
    medians.push_back(own.empty() ? NAN : *middle);
  }
  return medians;
}

}  // namespace delta::ml
