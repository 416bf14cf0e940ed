// What scores rest on: sums for each polygon or block of the labels, and the classes that the labels should hold.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ml/metrics/confusion.h"

namespace delta::ml {

// Over some pixels. With classes there are three for each: see place_of(). Without, they are those of ErrorSum.
using PixelSums = std::vector<double>;

enum ClassSum { kRightPixels, kLabelledPixels, kMappedPixels, kClassSums };
inline size_t place_of(int index, ClassSum sum) { return static_cast<size_t>(index) * kClassSums + sum; }

// Errors are output minus target. Targets are less `Evidence::origin`, as their mean would swamp their variance.
enum ErrorSum { kScoredPixels, kSquaredErrors, kAbsoluteErrors, kErrors, kTargets, kSquaredTargets, kErrorSums };

// Of a class whose share of the training pixels is not known.
inline constexpr double kAssumedShare = 0.01;

struct Evidence {
  // Neighbouring pixels are right or wrong together, so the observations are larger: "block", or else "polygon" or
  // "feature". Empty if they were not counted.
  std::string unit;
  int64_t units = 0;
  // One for each unit. Many units are dealt out among fewer groups.
  std::vector<PixelSums> groups;
  double origin = 0;
  // Each class's share of the training pixels, which is 0 if the model need not know it. Empty to expect no class.
  std::vector<double> usual_shares;
  bool is_held_out = false;  // so its classes should have about those shares
  // The classes that lie in too few places for the split to keep their training and held-out labels apart.
  std::vector<int64_t> confined_classes;
};

void add_sums(const PixelSums& part, PixelSums& total);
PixelSums total_of(const std::vector<PixelSums>& parts);

Scores compute_scores(const PixelSums& class_sums);

// The classes of which the labels hold none, or too few pixels or places to say how well they are mapped.
std::vector<int> scarce_classes(const Scores& scores, const Evidence& evidence);
// Without the scarce classes. Unset if no other has an IoU.
std::optional<double> mean_iou_without(const Scores& scores, const std::vector<int>& scarce);

// Unset if the units were grouped, or not counted.
std::optional<int64_t> units_holding(int index, const Evidence& evidence);

// Of data that have no ground in common, such as folds.
Evidence pool_evidence(const std::vector<Evidence>& parts);

}  // namespace delta::ml
