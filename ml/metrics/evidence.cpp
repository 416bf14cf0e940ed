#include "ml/metrics/evidence.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace delta::ml {
namespace {

bool is_scarce(int64_t pixels, int64_t all_pixels, double usual_share, bool is_held_out) {
  constexpr int64_t kFewestPixels = 10;
  // Data that the user has chosen may hold the classes in any shares, if it has this much of each.
  constexpr int64_t kPlentyOfPixels = 1000;
  constexpr double kLeastOfUsualShare = 0.1;
  if (usual_share <= 0) return false;
  if (pixels < kFewestPixels) return true;
  return (is_held_out || pixels < kPlentyOfPixels) &&
         static_cast<double>(pixels) < kLeastOfUsualShare * usual_share * static_cast<double>(all_pixels);
}

// The same sums, with targets that are `shift` larger.
PixelSums shifted(PixelSums sums, double shift) {
  if (shift == 0 || sums.size() != kErrorSums) return sums;
  sums[kSquaredTargets] += shift * (2 * sums[kTargets] + shift * sums[kScoredPixels]);
  sums[kTargets] += shift * sums[kScoredPixels];
  return sums;
}

}  // namespace

void add_sums(const PixelSums& part, PixelSums& total) {
  total.resize(part.size());
  std::ranges::transform(total, part, total.begin(), std::plus());
}

PixelSums total_of(const std::vector<PixelSums>& parts) {
  PixelSums total;
  for (const PixelSums& part : parts) add_sums(part, total);
  return total;
}

Scores compute_scores(const PixelSums& class_sums) {
  std::vector<ClassCounts> counts;
  for (int index = 0; index < std::ssize(class_sums) / kClassSums; ++index) {
    const auto count = [&](ClassSum sum) -> int64_t { return std::llround(class_sums[place_of(index, sum)]); };
    counts.push_back({count(kRightPixels), count(kLabelledPixels), count(kMappedPixels)});
  }
  return scores_of_counts(counts);
}

std::vector<int> scarce_classes(const Scores& scores, const Evidence& evidence) {
  std::vector<int> scarce;
  for (int index = 0; index < std::min(std::ssize(scores.classes), std::ssize(evidence.usual_shares)); ++index) {
    if (std::ranges::count(evidence.confined_classes, index) > 0 ||
        is_scarce(scores.classes[index].pixels, scores.pixels, evidence.usual_shares[index], evidence.is_held_out))
      scarce.push_back(index);
  }
  return scarce;
}

std::optional<double> mean_iou_without(const Scores& scores, const std::vector<int>& scarce) {
  double sum = 0;
  double count = 0;
  for (int index = 0; index < std::ssize(scores.classes); ++index) {
    if (!scores.classes[index].iou || std::ranges::binary_search(scarce, index)) continue;
    sum += *scores.classes[index].iou;
    count += 1;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

std::optional<int64_t> units_holding(int index, const Evidence& evidence) {
  if (evidence.unit.empty() || evidence.units != std::ssize(evidence.groups)) return std::nullopt;
  return std::ranges::count_if(evidence.groups,
                               [&](const PixelSums& sums) { return sums[place_of(index, kLabelledPixels)] > 0; });
}

Evidence pool_evidence(const std::vector<Evidence>& parts) {
  const Evidence& first = parts.at(0);
  Evidence all{.unit = first.unit, .origin = first.origin};
  double with_shares = 0;
  for (const Evidence& part : parts) {
    if (part.unit != all.unit) all.unit = "block";
    all.units += part.units;
    for (const PixelSums& sums : part.groups) all.groups.push_back(shifted(sums, part.origin - all.origin));
    all.is_held_out = all.is_held_out || part.is_held_out;
    all.confined_classes.insert(all.confined_classes.end(), part.confined_classes.begin(), part.confined_classes.end());
    if (part.usual_shares.empty()) continue;
    add_sums(part.usual_shares, all.usual_shares);
    with_shares += 1;
  }
  for (double& share : all.usual_shares) share /= with_shares;
  // A run of format 1 counted no units. That rules out intervals, but the other runs still tell what is scarce.
  if (std::ranges::any_of(parts, [](const Evidence& part) { return part.unit.empty(); })) {
    all.unit.clear();
    all.units = 0;
    all.groups.clear();
  }
  return all;
}

}  // namespace delta::ml
