// Rules that depend on what the bands hold.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "config/yaml.h"
#include "ml/planning/rule.h"

namespace delta::ml {
namespace {

using StepKind = imagery::PreprocessingStep::Kind;

double quantile(std::span<const float> sorted, double share) {
  return sorted[static_cast<size_t>(share * static_cast<double>(sorted.size() - 1))];
}

// As radar's linear power is: it spans over 10 dB, and most of it lies at the low end.
// Zeros may be a border, and removing the noise floor leaves some small negative values.
bool is_skewed(const std::vector<float>& sorted) {
  const std::span positive(std::ranges::upper_bound(sorted, 0.0F), sorted.end());
  if (4 * positive.size() < sorted.size()) return false;
  const double low = quantile(positive, 0.05);
  const double median = quantile(positive, 0.5);
  const double high = quantile(positive, 0.95);
  return quantile(sorted, 0.05) > -median / 2 && high > 10 * low && high - median > 3 * (median - low);
}

// So that the saved config is easy to read, and gives the same number again.
double shortened(double value) { return std::stod(fmt::format("{:.7g}", value)); }

struct Treatment {
  bool takes_root = false;
  bool has_outliers = false;
  // All after the root.
  double low = 0;
  double high = 0;
  double mean = 0;
  double deviation = 1;
};

Treatment treatment_of(const InputBand& band, const std::vector<float>& sorted) {
  Treatment treatment{.low = band.minimum,
                      .high = band.maximum,
                      .mean = band.mean,
                      .deviation = band.deviation > 0 ? band.deviation : 1};
  constexpr size_t kFewestValues = 1000;
  if (sorted.size() < kFewestValues || quantile(sorted, 0.01) == quantile(sorted, 0.99)) return treatment;
  treatment.takes_root = is_skewed(sorted);
  const auto changed = [&](double value) { return treatment.takes_root ? std::cbrt(value) : value; };
  // Far enough out that a rare bright class, such as ships, still stands clear of all the rest.
  const double room = 2 * (changed(quantile(sorted, 0.99)) - changed(quantile(sorted, 0.01)));
  treatment.low = shortened(changed(quantile(sorted, 0.01)) - room);
  treatment.high = shortened(changed(quantile(sorted, 0.99)) + room);
  const double middle = (treatment.low + treatment.high) / 2;
  double sum = 0;
  double squares = 0;
  for (const float value : sorted) {
    const double distance = std::clamp(changed(value), treatment.low, treatment.high) - middle;
    sum += distance;
    squares += distance * distance;
  }
  const auto count = static_cast<double>(sorted.size());
  treatment.mean = shortened(middle + sum / count);
  treatment.deviation = shortened(std::sqrt(squares / count - sum * sum / (count * count)));
  // Outliers matter if they inflate the deviation, or lie so far out that one would swamp its batch's statistics.
  const double farthest = std::max(changed(band.maximum) - treatment.mean, treatment.mean - changed(band.minimum));
  const bool is_cut = changed(band.minimum) < treatment.low || changed(band.maximum) > treatment.high;
  treatment.has_outliers = is_cut && (band.deviation > 2 * treatment.deviation || farthest > 100 * treatment.deviation);
  return treatment;
}

}  // namespace

void ask_for_spot_checks(Draft& draft) {
  Plan& plan = draft.plan;
  const StartingPoint& start = draft.request.start;
  if (!draft.uses_recipe()) return;
  plan.spot_checks.band_values = !plan.given_inputs && !start.is_from_keras() && !plan.source.is_pretrained &&
                                 !draft.config.is_set_by_user(option::kPreprocess);
  plan.spot_checks.object_sizes =
      start.kind == StartingPoint::Kind::fresh && plan.source.built_in && plan.source.name == "unet";
}

// Takes the cube root of skewed bands and bounds outliers, if there are any.
void plan_standardisation(Draft& draft) {
  const std::vector<std::vector<float>>& values = draft.survey.band_values;
  imagery::PreprocessingStep roots{StepKind::cbrt};
  imagery::PreprocessingStep bounds{StepKind::clip};
  Preprocessing preprocessing{.standardised = true};
  bool has_outliers = false;
  for (size_t band = 0; band < values.size(); ++band) {
    const Treatment treatment = treatment_of(draft.survey.training.inputs.bands[band], values[band]);
    has_outliers = has_outliers || treatment.has_outliers;
    roots.arguments.push_back(treatment.takes_root ? 1 : 0);
    bounds.arguments.insert(bounds.arguments.end(), {treatment.low, treatment.high});
    preprocessing.means.push_back(treatment.mean);
    preprocessing.deviations.push_back(treatment.deviation);
  }
  const auto rooted = std::ranges::count(roots.arguments, 1);
  if (rooted == 0 && !has_outliers) return;
  if (rooted == std::ssize(values)) roots.arguments.clear();
  if (rooted > 0) preprocessing.steps.push_back(roots);
  preprocessing.steps.push_back(bounds);
  draft.plan.preprocessing = preprocessing;
  draft.suggest(option::kPreprocess, preprocessing_as_config(preprocessing), "a band is skewed or has outliers");
}

void plan_augmentations(Draft& draft) {
  if (!draft.uses_recipe()) return;
  std::string list = "random_flip_left_right, random_flip_up_down";
  // Radar's shadow and layover always lie across the track.
  if (!has_radar(draft.survey.training.inputs)) list += ", random_quarter_turn";
  // Brightness may be what a measured value depends on.
  if (draft.survey.are_pictures && draft.survey.training.task->units() == nullptr)
    list += ", random_color: {probability: 0.8, strength: 0.1}";
  draft.suggest(option::kAugmentations, config::parse_yaml("[" + list + "]"), "they give images as this sensor might");
}

}  // namespace delta::ml
