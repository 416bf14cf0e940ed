#include "ml/splits/feature_split.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/interrupt.h"
#include "base/wording.h"
#include "imagery/labels/placed_labels.h"
#include "ml/data/shuffle.h"

namespace delta::ml {
namespace {

using imagery::BurntLabels;
using imagery::Window;
using FeatureIds = std::set<int64_t>;

// With more features, or with less room between them, squares of ground hold every class and share less context.
constexpr size_t kMostScatteredFeatures = 5000;
constexpr double kLargestScatteredShare = 0.25;

struct FeatureSize {
  int64_t pixels = 0;
  int32_t label = 0;
};
using Tallies = std::map<int64_t, FeatureSize>;

const BurntLabels* burnt_labels(const LabelledScene& scene) {
  return dynamic_cast<const BurntLabels*>(scene.labels.get());
}

// Calls `visit(feature, class, first pixel, count)` for each run of pixels that count and belong to one feature.
template <class Visit>
void for_each_run(const LabelledScene& scene, const Window& block, Visit visit) {
  throw_if_interrupted();
  std::vector<int32_t> classes;
  std::vector<int64_t> features;
  scene.read_truth(block, classes);
  burnt_labels(scene)->read_features(block, features);
  for (int64_t first = 0, end = 0; first < block.area(); first = end) {
    while (end < block.area() && features[end] == features[first] && classes[end] == classes[first]) ++end;
    if (features[first] == BurntLabels::kNoFeature || classes[first] == imagery::kNoClass) continue;
    visit(features[first], classes[first], first, end - first);
  }
}

std::vector<Piece> labelled_places(const Dataset& dataset) {
  std::vector<Piece> places;
  for (size_t index = 0; index < dataset.scenes.size(); ++index) {
    const LabelledScene& scene = dataset.scenes[index];
    for (const Window& block : blocks_under(whole(scene.size), scene.size)) {
      if (scene.coverage.any(block)) places.push_back({index, block});
    }
  }
  return places;
}

// Stops once there are more than `most`.
Tallies count_features(const Dataset& dataset, const std::vector<Piece>& places, size_t most = SIZE_MAX) {
  Tallies tallies;
  for (const auto& [scene, block] : places) {
    for_each_run(dataset.scenes[scene], block, [&](int64_t feature, int32_t label, int64_t, int64_t count) {
      FeatureSize& tally = tallies[feature];
      tally = {tally.pixels + count, label};
    });
    if (tallies.size() > most) break;
  }
  return tallies;
}

void move_features(const FeatureIds& features, const std::vector<Piece>& places, Dataset& from, Dataset& to) {
  if (features.empty()) return;
  for (const Piece& place : places) {
    Coverage& source = from.scenes[place.scene].coverage;
    Coverage& target = to.scenes[place.scene].coverage;
    std::vector<uint8_t> staying;
    std::vector<uint8_t> arrived;
    for_each_run(from.scenes[place.scene], place.window,
                 [&](int64_t feature, int32_t label, int64_t first, int64_t count) {
                   if (!features.contains(feature)) return;
                   if (staying.empty()) {
                     staying = source.marks(place.window);
                     arrived = target.marks(place.window);
                   }
                   std::fill_n(&staying[first], count, 0);
                   std::fill_n(&arrived[first], count, 1);
                   from.class_pixels[label] -= count;
                   to.class_pixels[label] += count;
                 });
    if (staying.empty()) continue;
    source.record(place.window, staying);
    target.record(place.window, arrived);
  }
}

// With a file for each image, the same ground may be another feature on another date.
bool may_be_scattered(const Dataset& dataset) {
  double pixels = 0;
  for (const LabelledScene& scene : dataset.scenes) {
    const BurntLabels* labels = burnt_labels(scene);
    if (labels == nullptr || labels->has_background() || labels->path() != dataset.scenes[0].labels->path())
      return false;
    pixels += static_cast<double>(scene.size.area());
  }
  return static_cast<double>(dataset.labelled_pixels()) <= kLargestScatteredShare * pixels;
}

// At least one of a class's features if it has several, and never most of its pixels.
void choose_among(std::vector<std::pair<int64_t, int64_t>> features, int64_t pixels, double share, RandomStream& random,
                  FeatureIds& chosen) {
  int64_t wanted = std::max<int64_t>(std::llround(share * static_cast<double>(features.size())), 1);
  double room = static_cast<double>(pixels) * std::max(share, std::min(2 * share + 0.1, (1 + share) / 2));
  const auto smallest = std::ranges::min(features, {}, [](const auto& entry) { return entry.second; });
  if (features.size() > 1) room = std::max(room, static_cast<double>(smallest.second));
  for (int64_t left = std::ssize(features); left > 0 && wanted > 0; --left) {
    std::swap(features[random.below(left)], features[left - 1]);
    const auto [feature, size] = features[left - 1];
    if (static_cast<double>(size) > room) continue;
    chosen.insert(feature);
    room -= static_cast<double>(size);
    --wanted;
  }
}

}  // namespace

bool hold_out_features(Dataset& training, Dataset& held, const Split& split, std::string& note) {
  if (split.share == 0 || !may_be_scattered(training)) return false;
  const std::vector<Piece> places = labelled_places(training);
  const Tallies tallies = count_features(training, places, kMostScatteredFeatures);
  if (tallies.size() > kMostScatteredFeatures) return false;
  std::map<int32_t, std::vector<std::pair<int64_t, int64_t>>> sizes_by_class;
  for (const auto& [feature, tally] : tallies) sizes_by_class[tally.label].emplace_back(feature, tally.pixels);
  RandomStream random(split.seed, 0, 0, "hold out features");
  FeatureIds chosen;
  int64_t dealt = 0;
  for (auto& [label, sizes] : sizes_by_class) {
    if (split.folds == 0) {
      choose_among(sizes, training.class_pixels[label], split.share, random, chosen);
    } else if (sizes.size() > 1) {
      // Dealt in turn, so no fold has all of a class's features.
      shuffle(sizes, RandomStream(split.seed, 0, label, "folds"));
      const double most = static_cast<double>(training.class_pixels[label]) * (1 + split.share) / 2;
      for (const auto& [feature, pixels] : sizes) {
        if (static_cast<double>(pixels) > most) continue;
        if (dealt++ % split.folds == split.fold) chosen.insert(feature);
      }
    }
  }
  // Every fold must have something, or else none has.
  if (dealt < split.folds) return true;
  if (chosen.empty()) return false;
  move_features(chosen, places, training, held);
  note = fmt::format("Holding out {} of the {} for validation, each as a whole [train.validation.share]",
                     format_count(std::ssize(chosen)), count_of(std::ssize(tallies), "feature"));
  return true;
}

std::string reunite_features(Dataset& training, Dataset& held) {
  if (burnt_labels(training.scenes[0]) == nullptr || held.labelled_pixels() == 0) return {};
  const std::vector<Piece> held_places = labelled_places(held);
  const Tallies held_parts = count_features(held, held_places);
  std::map<int64_t, int64_t> trained_parts;
  std::vector<Piece> cut_places;
  for (const Piece& place : labelled_places(training)) {
    bool has_cut = false;
    for_each_run(training.scenes[place.scene], place.window, [&](int64_t feature, int32_t, int64_t, int64_t count) {
      if (!held_parts.contains(feature)) return;
      trained_parts[feature] += count;
      has_cut = true;
    });
    if (has_cut) cut_places.push_back(place);
  }

  // The held-out ground may grow or shrink by half, and training keeps most of each class.
  const int64_t leeway = held.labelled_pixels() / 2;
  int64_t growth = 0;
  std::vector<int64_t> spare(training.class_pixels.size());
  for (size_t label = 0; label < spare.size(); ++label)
    spare[label] = (training.class_pixels[label] - held.class_pixels[label]) / 2;
  FeatureIds to_held;
  FeatureIds to_training;
  for (const auto& [feature, trained] : trained_parts) {
    const auto [pixels, label] = held_parts.at(feature);
    const bool can_hold = growth + trained <= leeway && trained <= spare[label];
    const bool can_train = growth - pixels >= -leeway;
    if (!can_hold && !can_train) continue;
    const bool holds = can_hold && (pixels > trained || !can_train);
    (holds ? to_held : to_training).insert(feature);
    growth += holds ? trained : -pixels;
    spare[label] -= holds ? trained : -pixels;
  }
  move_features(to_held, cut_places, training, held);
  move_features(to_training, held_places, held, training);
  const int64_t cut = std::ssize(trained_parts) - std::ssize(to_held) - std::ssize(to_training);
  if (cut == 0) return {};
  return fmt::format("The validation split cuts through {}, too large to lie on one side [train.validation.images]",
                     count_of(cut, "feature"));
}

}  // namespace delta::ml
