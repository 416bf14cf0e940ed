#include "ml/splits/feature_split.h"

#include <algorithm>
#include <cmath>

#include "base/collect.h"

namespace delta::ml {
namespace {

// With few features, a close fit would choose the same ones for every seed, and others whenever one is added.
double tolerance_for(double features_in_part) {
  return std::clamp(std::exp(0.7 / std::sqrt(features_in_part)), 1.1, 2.0);
}

// No larger than the smallest of the usual squares, so its parts would be much alike.
bool is_small(const FeatureSize& size) {
  return std::max(size.bounds.rows, size.bounds.columns) <= Coverage::kCellSide;
}

// A feature's pixels in each part that has some.
struct CutFeature {
  int64_t number = 0;
  FeatureSize size;
  std::map<int, int64_t> pixels;
};

// The smallest first, so that a few large ones do not use up the leeway.
std::vector<CutFeature> find_cut_features(const std::vector<Dataset>& parts) {
  FeatureSizes all;
  std::map<int64_t, std::map<int, int64_t>> pixels;
  // Of the training part, which is most of the ground, only the features that the others have are kept.
  for (int part = static_cast<int>(parts.size()) - 1; part >= 0; --part) {
    for (const auto& [number, size] : count_features(parts[part], part == kTrainingPart ? &all : nullptr)) {
      FeatureSize& sum = all[number];
      sum = {sum.pixels + size.pixels, size.label, size.scene, is_small(sum) ? size.bounds : sum.bounds,
             std::max(sum.outline, size.outline)};
      pixels[number][part] = size.pixels;
    }
  }
  std::vector<CutFeature> cut;
  for (const auto& [number, size] : all) {
    if (pixels[number].size() > 1) cut.push_back({number, size, pixels[number]});
  }
  std::ranges::stable_sort(cut, {},
                           [](const CutFeature& each) { return std::pair(each.size.pixels, each.size.outline); });
  return cut;
}

// Of the pixels of the feature's class in each part.
std::vector<int64_t> loads_after_joining(const CutFeature& feature, int home, std::vector<int64_t> loads) {
  loads[home] += feature.size.pixels;
  for (const auto& [part, pixels] : feature.pixels) loads[part] -= pixels;
  return loads;
}

// The part that has most of the feature, of those that leave its class even. If there is none, a small feature goes
// where it does least harm, and a large one stays cut.
std::optional<int> home_of(const CutFeature& feature, const ClassQuota& quota, const std::vector<int64_t>& loads) {
  const auto unevenness = [&](const std::vector<int64_t>& given) {
    double sum = 0;
    for (size_t part = 1; part < given.size(); ++part) {
      if (static_cast<double>(given[part]) > quota.most) return double{INFINITY};
      sum += std::max(quota.error_of(given[part]) - std::log(quota.tolerance), 0.0);
    }
    return sum;
  };
  const double before = unevenness(loads);
  const auto harm = [&](const std::pair<const int, int64_t>& home) {
    const double after = unevenness(loads_after_joining(feature, home.first, loads));
    return std::pair(after > before ? after : 0, -home.second);
  };
  const auto best = std::ranges::min_element(feature.pixels, {}, harm);
  if (harm(*best).first > 0 && !is_small(feature.size)) return std::nullopt;
  return best->first;
}

}  // namespace

std::vector<SplitFeature> deal_features(std::vector<Dataset>& parts, const FeatureSizes& sizes, Quotas quotas,
                                        uint64_t seed) {
  std::vector<double> counts(quotas.classes.size());
  for (const auto& [number, size] : sizes) ++counts[size.label];
  if (std::ranges::max(counts) < 2) return {};
  for (size_t label = 0; label < counts.size(); ++label) {
    if (counts[label] > 0) quotas.classes[label].tolerance = tolerance_for(counts[label] * quotas.share);
  }
  // Each class is dealt by itself, but no fold may get nothing when every class has few features.
  quotas.all_labels = {.pixels = quotas.folds > 0 ? quotas.all_labels.pixels : 0, .tolerance = 2};

  std::vector<SplitUnit> units;
  for (const auto& [number, size] : sizes) {
    SplitUnit& unit = units.emplace_back(quotas.unit_at(seed, size.outline));
    unit.pixels = {{size.label, size.pixels}};
  }
  std::vector<SplitUnit*> all;
  for (SplitUnit& unit : units) all.push_back(&unit);
  balance(std::move(all), quotas);

  std::vector<SplitFeature> dealt;
  std::map<int64_t, Dataset*> destinations;
  for (const auto& [number, size] : sizes) {
    const int part = units[dealt.size()].part;
    dealt.push_back({parts[0].scenes[size.scene].image, parts[0].scenes[size.scene].labels, number, size.label, part});
    destinations[number] = &parts[part];
  }
  move_features(parts[kTrainingPart], destinations);
  return dealt;
}

Reunion reunite_features(std::vector<Dataset>& parts, const Quotas& quotas) {
  Reunion reunion;
  if (burnt_labels(parts[0].scenes[0]) == nullptr) return reunion;
  std::map<int32_t, std::vector<int64_t>> loads;
  std::map<int64_t, Dataset*> destinations;
  for (const CutFeature& feature : find_cut_features(parts)) {
    const int32_t label = feature.size.label;
    if (!loads.contains(label))
      loads[label] = collect(parts, [&](const Dataset& part) { return part.class_pixels[label]; });
    const std::optional<int> home = home_of(feature, quotas.classes[label], loads[label]);
    if (!home) {
      ++reunion.left_cut;
      continue;
    }
    loads[label] = loads_after_joining(feature, *home, loads[label]);
    destinations[feature.number] = &parts[*home];
    const LabelledScene& scene = parts[0].scenes[feature.size.scene];
    reunion.joined.push_back({scene.image, scene.labels, feature.number, label, *home});
  }
  for (Dataset& part : parts) move_features(part, destinations);
  return reunion;
}

}  // namespace delta::ml
