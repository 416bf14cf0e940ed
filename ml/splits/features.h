// Counts and moves the features of vector labels, which are known by the numbers that BurntLabels gives them.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "imagery/labels/placed_labels.h"
#include "ml/data/dataset.h"

namespace delta::ml {

struct FeatureSize {
  int64_t pixels = 0;
  int32_t label = 0;
  size_t scene = 0;        // one that shows it
  imagery::Window bounds;  // in that scene
  uint64_t outline = 0;    // a digest of where it was drawn
};
using FeatureSizes = std::map<int64_t, FeatureSize>;
using FeatureIds = std::set<int64_t>;

// Null for a raster, or without labels.
const imagery::BurntLabels* burnt_labels(const LabelledScene& scene);

// Of all features that have a pixel that counts, or of those that are in `among`.
FeatureSizes count_features(const Dataset& dataset, const FeatureSizes* among = nullptr);

// For a few features that are scattered over unlabelled ground, where squares would miss whole classes. Unset for any
// other labels.
std::optional<FeatureSizes> scattered_features(const Dataset& dataset);

// Between datasets of the same scenes. Features without a destination stay.
void move_features(Dataset& from, const std::map<int64_t, Dataset*>& destinations);
void move_features(const FeatureIds& features, Dataset& from, Dataset& to);

}  // namespace delta::ml
