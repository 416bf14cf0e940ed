#include "ml/splits/shuffled_split.h"

#include <algorithm>
#include <cmath>

#include "ml/data/shuffle.h"
#include "ml/splits/features.h"
#include "ml/splits/gap.h"
#include "ml/splits/plots.h"

namespace delta::ml {
namespace {

// False if that would take too much of a class, as a rare one must not be lost to training.
bool take_plot(const Plot& plot, Dataset& training, Dataset& held, double share) {
  const std::vector<int64_t> taken = count_classes(training, plot.pieces);
  for (size_t index = 0; index < taken.size(); ++index) {
    const auto total = static_cast<double>(training.class_pixels[index] + held.class_pixels[index]);
    if (static_cast<double>(held.class_pixels[index] + taken[index]) > total * (1 + share) / 2) return false;
  }
  move_pieces(plot.pieces, training, held);
  for (size_t index = 0; index < taken.size(); ++index) {
    training.class_pixels[index] -= taken[index];
    held.class_pixels[index] += taken[index];
  }
  return true;
}

// Plots of different grids overlap, so each gets only what none before it has got, whichever fold that went to.
void take_fold(const std::vector<Plot>& plots, Dataset& training, Dataset& held, const Split& split) {
  Dataset dealt = without_labels(training);
  std::vector<int64_t> fold_pixels(split.folds);
  for (const Plot& plot : plots) {
    const auto smallest = std::ranges::min_element(fold_pixels);
    *smallest += count_pixels(training, plot.pieces);
    if (smallest - fold_pixels.begin() == split.fold && take_plot(plot, training, held, split.share)) continue;
    move_pieces(plot.pieces, training, dealt);
  }
  move_labels(dealt, training);
}

void hold_out_plots(Dataset& training, Dataset& held, const Split& split) {
  std::vector<Plot> plots = choose_plots(training, Ground(training), split.share).first;
  if (std::ssize(plots) < split.folds) return;
  shuffle(plots, RandomStream(split.seed, 0, 0, "hold out"));
  if (split.folds > 0) return take_fold(plots, training, held, split);
  const double wanted = split.share * static_cast<double>(training.labelled_pixels());
  for (const Plot& plot : plots) {
    // A plot is taken only if that brings the total nearer to what is wanted.
    if (static_cast<double>(2 * held.labelled_pixels() + count_pixels(training, plot.pieces)) <= 2 * wanted)
      take_plot(plot, training, held, split.share);
  }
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

bool hold_out_features(Dataset& training, Dataset& held, const Split& split) {
  const std::optional<FeatureSizes> tallies = scattered_features(training);
  if (!tallies) return false;
  std::map<int32_t, std::vector<std::pair<int64_t, int64_t>>> sizes_by_class;
  for (const auto& [feature, tally] : *tallies) sizes_by_class[tally.label].emplace_back(feature, tally.pixels);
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
  move_features(chosen, training, held);
  return true;
}

// Moves each feature that lies on both sides to the one that has more of it, unless that would upset the shares.
void join_cut_features(Dataset& training, Dataset& held) {
  if (burnt_labels(training.scenes[0]) == nullptr || held.labelled_pixels() == 0) return;
  const FeatureSizes held_parts = count_features(held);
  // The held-out ground may grow or shrink by half, and training keeps most of each class.
  const int64_t leeway = held.labelled_pixels() / 2;
  int64_t growth = 0;
  std::vector<int64_t> spare(training.class_pixels.size());
  for (size_t label = 0; label < spare.size(); ++label)
    spare[label] = (training.class_pixels[label] - held.class_pixels[label]) / 2;
  FeatureIds to_held;
  FeatureIds to_training;
  for (const auto& [feature, part] : count_features(training, &held_parts)) {
    const int64_t trained = part.pixels;
    const int64_t pixels = held_parts.at(feature).pixels;
    const int32_t label = held_parts.at(feature).label;
    const bool can_hold = growth + trained <= leeway && trained <= spare[label];
    const bool can_train = growth - pixels >= -leeway;
    if (!can_hold && !can_train) continue;
    const bool holds = can_hold && (pixels > trained || !can_train);
    (holds ? to_held : to_training).insert(feature);
    growth += holds ? trained : -pixels;
    spare[label] -= holds ? trained : -pixels;
  }
  move_features(to_held, training, held);
  move_features(to_training, held, training);
}

}  // namespace

void hold_out_shuffled(Dataset& training, Dataset& held, const Split& split) {
  if (!hold_out_features(training, held, split)) {
    hold_out_plots(training, held, split);
    join_cut_features(training, held);
  }
  take_gap(held, training, split.gap);
}

}  // namespace delta::ml
