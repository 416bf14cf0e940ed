#include "ml/prediction/thresholds.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/shared_work.h"

namespace delta::ml {
namespace {

constexpr int64_t kThresholdPixelsInTask = 1 << 15;
constexpr int kHundredths = 100;

// As a float, like the probabilities that a user may compare with it.
bool reaches(float probability, double threshold) { return probability >= static_cast<float>(threshold); }

int hundredths_reached(float probability) {
  // The product may be rounded to either side of a whole number.
  int reached = std::min(static_cast<int>(std::clamp(probability, 0.0F, 1.0F) * kHundredths) + 1, kHundredths);
  while (reached > 0 && !reaches(probability, reached / double{kHundredths})) --reached;
  return reached;
}

class ThresholdRule {
 public:
  ThresholdRule(const Model& model, std::span<const ClassThreshold> thresholds)
      : thresholds_(thresholds), probability_(model), others_(model.output), has_threshold_(model.classes.size()) {
    for (const ClassThreshold& each : thresholds) {
      has_threshold_[each.index] = 1;
      if (others_.targets.empty()) continue;
      std::ranges::replace(others_.targets, model.output.targets[each.index], std::vector<double>());
    }
  }

  int32_t class_of(std::span<const float> outputs, int32_t likeliest) const {
    int32_t chosen = imagery::kNoClass;
    float highest = 0;
    for (const auto& [index, threshold] : thresholds_) {
      const float probability = probability_(outputs, index);
      if (!reaches(probability, threshold) || probability <= highest) continue;
      chosen = index;
      highest = probability;
    }
    if (chosen != imagery::kNoClass) return chosen;
    if (has_threshold_[likeliest] == 0) return likeliest;
    if (!others_.targets.empty()) return nearest_target(others_, outputs);
    for (int32_t index = 0; index < std::ssize(outputs); ++index) {
      if (has_threshold_[index] == 0 && (chosen == imagery::kNoClass || outputs[index] > outputs[chosen]))
        chosen = index;
    }
    return chosen;
  }

 private:
  std::span<const ClassThreshold> thresholds_;
  ClassProbabilities probability_;
  OutputDescription others_;  // without the targets of the classes that have a threshold
  std::vector<uint8_t> has_threshold_;
};

}  // namespace

void apply_thresholds(const Model& model, std::span<const ClassThreshold> thresholds, std::span<const float> outputs,
                      MapPiece& piece) {
  if (thresholds.empty() || outputs.empty()) return;
  const ThresholdRule rule(model, thresholds);
  const size_t channels = outputs.size() / piece.classes.size();
  share_out_ranges(std::ssize(piece.classes), kThresholdPixelsInTask, [&](int64_t first, int64_t end) {
    for (int64_t pixel = first; pixel < end; ++pixel) {
      int32_t& given = piece.classes[pixel];
      if (given != imagery::kNoClass) given = rule.class_of(outputs.subspan(pixel * channels, channels), given);
    }
  });
}

ThresholdSearch::ThresholdSearch(const Model& model)
    : probability_(model),
      merged_(confusion_for(model)),
      counts_(2 * model.classes.size(), std::vector<double>(kHundredths + 1)) {}

void ThresholdSearch::add(const ScoredPiece& piece) {
  std::mutex adding;
  share_out_ranges(std::ssize(piece.labels), kThresholdPixelsInTask, [&](int64_t first, int64_t end) {
    std::vector<std::vector<double>> own(counts_.size(), std::vector<double>(kHundredths + 1));
    for (int64_t pixel = first; pixel < end; ++pixel) {
      const auto outputs = piece.outputs.subspan(pixel * piece.channels, piece.channels);
      if (piece.labels[pixel] < 0 || std::isnan(outputs[0])) continue;
      const int truth = merged_.row_of(piece.labels[pixel]);
      for (int index = 0; index < merged_.classes(); ++index)
        own[2 * index + (index == truth ? 1 : 0)][hundredths_reached(probability_(outputs, index))] += 1;
    }
    // Whole numbers give the same sum in any order.
    const std::lock_guard lock(adding);
    for (size_t row = 0; row < own.size(); ++row) add_sums(own[row], counts_[row]);
  });
}

void ThresholdSearch::add_up(const WorkShare& share) { share.add_up(counts_); }

std::optional<ThresholdScores> ThresholdSearch::best(int index) const {
  const std::vector<double>& others = counts_[2 * static_cast<size_t>(index)];
  const std::vector<double>& own = counts_[2 * static_cast<size_t>(index) + 1];
  ClassCounts counts;
  for (const double pixels : own) counts.labelled += std::llround(pixels);
  std::optional<ThresholdScores> found;
  for (int level = kHundredths; level > 0; --level) {
    counts.right += std::llround(own[level]);
    counts.mapped += std::llround(own[level] + others[level]);
    if (level == kHundredths || counts.right == 0) continue;
    const ClassScores scores = scores_of_counts({counts}).classes[0];
    // Of equals, the nearest to a half.
    if (!found || scores.iou > found->scores.iou || (scores.iou == found->scores.iou && 2 * level >= kHundredths))
      found = {level / double{kHundredths}, scores};
  }
  return found;
}

}  // namespace delta::ml
