#include "ml/metrics/intervals.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/collect.h"

namespace delta::ml {
namespace {

using Terms = std::vector<double>;  // one for each group

constexpr double kNormalQuantile = 1.959964;  // of 97.5%

// The same of Student's t (Abramowitz and Stegun, 26.7.5).
double student_quantile(double degrees) {
  const double n = std::max(degrees, 1.0);
  return kNormalQuantile + (2.37227 + (2.82250 + (2.55585 + 1.58953 / n) / n) / n) / n;
}

double sum_of_terms(const Terms& terms) { return std::accumulate(terms.begin(), terms.end(), 0.0); }
double sum_of_squares(const Terms& terms) { return std::inner_product(terms.begin(), terms.end(), terms.begin(), 0.0); }

// How many equal terms would weigh as these do (Kish).
double effective_count(const Terms& terms) {
  const double sum = sum_of_terms(terms);
  return sum > 0 ? sum * sum / sum_of_squares(terms) : 0;
}

// `changes` are those of a score when each group is left out.
double jackknife_variance(const Terms& changes) {
  const auto count = static_cast<double>(changes.size());
  return (count - 1) / count * sum_of_squares(changes);
}

ScoreInterval wilson_interval(double share, double observations) {
  const double pull = kNormalQuantile * kNormalQuantile / observations;
  const double middle = (share + pull / 2) / (1 + pull);
  const double margin = std::sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull);
  return {std::clamp(middle - margin, 0.0, share), std::clamp(middle + margin, share, 1.0)};
}

// A score that is the share of hits among hits and misses.
struct ResampledShare {
  double share = 0;
  Terms changes;
  ScoreInterval interval;
};

// Wilson's interval, for as many independent observations as would give the jackknife's variance (Korn and Graubard
// 1998). They are never fewer than the units, as they would be if each unit were wholly right or wholly wrong.
std::optional<ResampledShare> resample_share(const Terms& hits, const Terms& misses, bool are_blocks) {
  const double all_hits = sum_of_terms(hits);
  const double all = all_hits + sum_of_terms(misses);
  if (!(all > 0)) return std::nullopt;
  ResampledShare found{all_hits / all};
  Terms sizes;
  for (size_t group = 0; group < hits.size(); ++group) {
    const double rest = all - sizes.emplace_back(hits[group] + misses[group]);
    found.changes.push_back(rest > 0 ? (all_hits - hits[group]) / rest - found.share : 0);
  }
  const double units = effective_count(sizes);
  // The variance is only known from the units that show the rarer outcome.
  const double telling = std::min(effective_count(hits), effective_count(misses));
  const double widening = std::pow(student_quantile(telling) / kNormalQuantile, 2);
  const double spread = found.share * (1 - found.share);
  const double seen = spread > 0 ? widening * jackknife_variance(found.changes) * units / spread : 0;
  // No resampling shows a kind of unit that the data lack. A polygon that is wholly wrong is often such, a block
  // seldom.
  const double unseen = are_blocks ? std::exp2(-telling) : 1 / (1 + telling);
  found.interval = wilson_interval(found.share, units / std::min(seen + unseen, 1.0));
  return found;
}

// Joins the parts' margins, each on its own side, as far as they move together (MOVER: Zou and Donner 2008).
ScoreInterval interval_of_mean(const std::vector<ResampledShare>& parts) {
  const auto count = static_cast<double>(parts.size());
  double mean = 0;
  for (const ResampledShare& part : parts) mean += part.share;
  mean /= count;
  const auto margin = [&](double ScoreInterval::*end) {
    Terms together(parts[0].changes.size());
    double apart = 0;
    for (const ResampledShare& part : parts) {
      const double own = std::abs(part.interval.*end - part.share);
      const double length = std::sqrt(sum_of_squares(part.changes));
      if (length == 0) apart += own * own;
      for (size_t group = 0; length > 0 && group < together.size(); ++group)
        together[group] += own * part.changes[group] / length;
    }
    return std::sqrt(sum_of_squares(together) + apart) / count;
  };
  return {std::max(mean - margin(&ScoreInterval::low), 0.0), std::min(mean + margin(&ScoreInterval::high), 1.0)};
}

std::optional<ScoreInterval> interval_of(const std::optional<ResampledShare>& share) {
  return share ? std::optional(share->interval) : std::nullopt;
}

void add_intervals(const Evidence& evidence, JudgedScores& scores) {
  const bool are_blocks = evidence.unit == "block";
  Terms all_right(evidence.groups.size());
  Terms all_wrong(evidence.groups.size());
  std::vector<ResampledShare> ious;
  for (int index = 0; index < std::ssize(scores.classes); ++index) {
    Terms right;
    Terms missed;
    Terms excess;
    for (const PixelSums& sums : evidence.groups) {
      right.push_back(sums[place_of(index, kRightPixels)]);
      missed.push_back(sums[place_of(index, kLabelledPixels)] - right.back());
      excess.push_back(sums[place_of(index, kMappedPixels)] - right.back());
    }
    add_sums(right, all_right);
    add_sums(missed, all_wrong);
    const std::optional<ResampledShare> iou = resample_share(right, total_of({missed, excess}), are_blocks);
    if (!iou) continue;
    ious.push_back(*iou);
    const auto f1_of = [](double overlap) { return 2 * overlap / (1 + overlap); };
    scores.intervals[index] = {iou->interval, interval_of(resample_share(right, excess, are_blocks)),
                               interval_of(resample_share(right, missed, are_blocks)),
                               ScoreInterval{f1_of(iou->interval.low), f1_of(iou->interval.high)}};
  }
  scores.accuracy_interval = interval_of(resample_share(all_right, all_wrong, are_blocks));
  if (scores.mean_iou && !ious.empty()) scores.mean_iou_interval = interval_of_mean(ious);
}

// Unset if the figure is not defined without one of the groups.
std::optional<double> standard_error(const std::string& name, double figure, const std::vector<Figures>& without_each) {
  Terms changes;
  for (const Figures& figures : without_each) {
    if (!figures.contains(name)) return std::nullopt;
    changes.push_back(figures.at(name) - figure);
  }
  return std::sqrt(jackknife_variance(changes));
}

// To six digits, so that sums in another order give the same interval.
double rounded_end(double end) {
  if (end == 0) return 0;
  const double scale = std::pow(10.0, 5 - std::floor(std::log10(std::abs(end))));
  return std::round(end * scale) / scale;
}

}  // namespace

bool JudgedScores::is_scarce(size_t index) const { return std::ranges::binary_search(scarce, static_cast<int>(index)); }

JudgedScores judge_scores(const ConfusionMatrix& confusion, const Evidence& evidence) {
  JudgedScores scores{compute_scores(confusion)};
  scores.scarce = scarce_classes(scores, evidence);
  if (!scores.scarce.empty()) {
    scores.mean_iou.reset();
    scores.partial_mean_iou = mean_iou_without(scores, scores.scarce);
  }
  scores.intervals.resize(scores.classes.size());
  if (!evidence.groups.empty()) add_intervals(evidence, scores);
  return scores;
}

Figures error_figures(const PixelSums& errors) {
  if (errors.size() != kErrorSums || !(errors[kScoredPixels] > 0)) return {};
  const auto mean = [&](ErrorSum sum) { return errors[sum] / errors[kScoredPixels]; };
  Figures all = {{"rmse", std::sqrt(std::max(mean(kSquaredErrors), 0.0))},
                 {"mae", mean(kAbsoluteErrors)},
                 {"bias", mean(kErrors)}};
  // Labels that are all alike have no R2, and rounding leaves them less spread than this.
  constexpr double kLeastSpread = 1e-7;
  const double variance = mean(kSquaredTargets) - mean(kTargets) * mean(kTargets);
  if (variance > kLeastSpread * mean(kSquaredTargets)) all["r2"] = 1 - mean(kSquaredErrors) / variance;
  return all;
}

std::map<std::string, ScoreInterval> error_intervals(const Evidence& evidence) {
  const PixelSums total = total_of(evidence.groups);
  const std::vector<Figures> without_each = collect(evidence.groups, [&](PixelSums sums) {
    std::ranges::transform(total, sums, sums.begin(), std::minus());
    return error_figures(sums);
  });
  std::map<std::string, ScoreInterval> intervals;
  for (const auto& [name, figure] : error_figures(total)) {
    const std::optional<double> error = standard_error(name, figure, without_each);
    if (!error || !(*error > 0)) continue;
    const ErrorSum weight = name == "bias" ? kScoredPixels : name == "mae" ? kAbsoluteErrors : kSquaredErrors;
    const double units = effective_count(collect(evidence.groups, [&](const PixelSums& sums) { return sums[weight]; }));
    const double margin = student_quantile(units - 1) * *error;
    // Sizes of errors are skewed and never negative, so their margin is a factor.
    const double size = name == "r2" ? 1 - figure : figure;
    const double factor = std::exp(margin / size);
    const ScoreInterval ends = name == "bias" ? ScoreInterval{figure - margin, figure + margin}
                               : name == "r2" ? ScoreInterval{1 - size * factor, 1 - size / factor}
                                              : ScoreInterval{size / factor, size * factor};
    if (std::isfinite(ends.low) && std::isfinite(ends.high))
      intervals[name] = {rounded_end(ends.low), rounded_end(ends.high)};
  }
  return intervals;
}

}  // namespace delta::ml
