#include "ml/splits/hold_out.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/wording.h"
#include "ml/splits/confined_classes.h"
#include "ml/splits/feature_split.h"
#include "ml/splits/gap.h"
#include "ml/splits/shuffled_split.h"
#include "ml/splits/square_split.h"

namespace delta::ml {
namespace {

struct Deal {
  std::vector<Dataset> parts;
  SplitLayout layout;
  std::vector<std::string> notes;

  bool fills_every_part() const {
    return std::all_of(parts.begin() + 1, parts.end(), [](const Dataset& part) { return part.labelled_pixels() > 0; });
  }
};

// New labels are there to be learnt. This is a little over half, so that one of two like polygons can be held out.
constexpr double kMostOfUnseen = 0.6;

// `pool` is the part of `all` that may be validated on.
Quotas quotas_for(const Dataset& pool, const Dataset& all, const Split& split) {
  Quotas quotas{.folds = static_cast<int>(split.folds), .all_labels = {.tolerance = 1.1}};
  for (size_t label = 0; label < all.class_pixels.size(); ++label) {
    const auto available = static_cast<double>(pool.class_pixels[label]);
    const auto pixels = static_cast<double>(all.class_pixels[label]);
    ClassQuota& quota = quotas.classes.emplace_back();
    quota.pixels = split.folds > 0 ? split.share * available : std::min(split.share * pixels, available / 2);
    if (split.folds == 0) quota.most = pixels * (1 + split.share) / 2;
    if (split.folds == 0 && available < pixels) quota.most = std::min(quota.most, kMostOfUnseen * available);
    quotas.all_labels.pixels += quota.pixels;
  }
  const double times = static_cast<double>(all.labelled_pixels()) / static_cast<double>(pool.labelled_pixels());
  quotas.share = split.folds > 0 ? split.share : std::min(split.share * times, 0.5);
  return quotas;
}

Deal deal_out(const Dataset& pool, const Dataset& all, const Split& split) {
  Deal deal{.layout = {.folds = split.folds}};
  deal.parts.assign(1 + std::max<int64_t>(split.folds, 1), without_labels(pool));
  deal.parts[kTrainingPart] = pool;
  if (split.share == 0 || pool.labelled_pixels() == 0) return deal;
  const Quotas quotas = quotas_for(pool, all, split);
  if (const std::optional<FeatureSizes> sizes = scattered_features(all))
    deal.layout.features = deal_features(deal.parts, &pool == &all ? *sizes : count_features(pool), quotas, split.seed);
  if (!deal.layout.features.empty()) return deal;
  for (const DealtPlot& plot : deal_squares(deal.parts, quotas, split))
    deal.layout.squares.push_back({pool.scenes[plot.pieces[0].scene].image, plot.window, plot.part});
  Reunion reunion = reunite_features(deal.parts, quotas);
  deal.layout.features = std::move(reunion.joined);
  if (reunion.left_cut > 0) {
    deal.notes.push_back(fmt::format("The validation split cuts through {}, too large to lie on one side [{}]",
                                     count_of(reunion.left_cut, "feature"),
                                     split.folds > 0 ? "train.validation.folds" : "train.validation.images"));
  }
  return deal;
}

// For squares and features that the held-out part has lost since it was dealt.
void return_to_training(Deal& deal) {
  const Dataset& held = deal.parts[1];
  std::map<const imagery::Scene*, const Coverage*> coverages;
  for (const LabelledScene& scene : held.scenes) coverages[scene.image.get()] = &scene.coverage;
  for (SplitSquare& square : deal.layout.squares) {
    if (!coverages.at(square.image.get())->any(square.window)) square.part = kTrainingPart;
  }
  const FeatureSizes left = deal.layout.features.empty() ? FeatureSizes() : count_features(held);
  for (SplitFeature& feature : deal.layout.features) {
    if (!left.contains(feature.number)) feature.part = kTrainingPart;
  }
}

// Squares and features may also hold labels that were trained on before, or that the gap has taken.
void count_scored_pixels(const Dataset& scored, SplitLayout& layout) {
  std::map<const imagery::Scene*, const Coverage*> coverages;
  for (const LabelledScene& scene : scored.scenes) coverages[scene.image.get()] = &scene.coverage;
  for (SplitSquare& square : layout.squares)
    square.scored_pixels += coverages.at(square.image.get())->count(square.window);
  const FeatureSizes sizes = layout.features.empty() ? FeatureSizes() : count_features(scored);
  for (SplitFeature& feature : layout.features) {
    if (const auto size = sizes.find(feature.number); size != sizes.end()) feature.scored_pixels += size->second.pixels;
  }
}

// The usual split is kept where little of it was trained on, as when the first model was split alike: the two runs'
// scores can then be compared.
Deal deal_unseen(const Dataset& all, const Split& split, const TrainedGround& trained) {
  if (trained.digests.empty()) return deal_out(all, all, split);
  if (split.folds == 0) {
    Deal usual = deal_out(all, all, split);
    Dataset seen = take_trained_labels(usual.parts[1], trained);
    if (usual.fills_every_part() &&
        std::ranges::equal(seen.class_pixels, usual.parts[1].class_pixels, std::less_equal())) {
      move_labels(seen, usual.parts[kTrainingPart]);
      return_to_training(usual);
      return usual;
    }
  }
  Dataset unseen = all;
  Dataset seen = take_trained_labels(unseen, trained);
  Deal deal = deal_out(unseen, all, split);
  if (seen.labelled_pixels() > 0) {
    deal.notes.push_back(
        fmt::format("The first weights were trained on {} of the {}, so only the others are validated on",
                    format_count(seen.labelled_pixels()), count_of(all.labelled_pixels(), "labelled pixel")));
  }
  move_labels(seen, deal.parts[kTrainingPart]);
  return deal;
}

std::string class_in_quotes(const Dataset& dataset, size_t label) {
  return dataset.task->has_classes ? fmt::format("'{}'", printable(dataset.classes[label].name)) : "the labels";
}

void note_features(const SplitLayout& layout, int part, std::vector<std::string>& notes) {
  if (!layout.squares.empty() || layout.features.empty()) return;
  notes.push_back(fmt::format("Holding out {} of the {} for validation, each as a whole [train.validation.share]",
                              format_count(std::ranges::count(layout.features, part, &SplitFeature::part)),
                              count_of(std::ssize(layout.features), "feature")));
}

void note_uneven_classes(const Dataset& all, const Dataset& held, std::vector<std::string>& notes) {
  constexpr double kUnevenFactor = 3;
  std::vector<std::string> uneven;
  for (size_t label = 0; label < all.classes.size(); ++label) {
    const int64_t pixels = all.class_pixels[label];
    if (pixels == 0) continue;
    const double part = static_cast<double>(held.class_pixels[label]) / static_cast<double>(pixels);
    const double factor =
        part * static_cast<double>(all.labelled_pixels()) / static_cast<double>(held.labelled_pixels());
    if (factor > 1 / kUnevenFactor && factor < kUnevenFactor) continue;
    uneven.push_back(fmt::format("{} ({} of {})", class_in_quotes(all, label), format_count(held.class_pixels[label]),
                                 count_of(pixels, "pixel")));
  }
  if (uneven.empty()) return;
  notes.push_back(
      fmt::format("The validation ground cannot hold a true share of {}. Label more places of each "
                  "[train.validation.share]",
                  join(uneven)));
}

// A fold's model has hardly learnt such a class, or has learnt it from the very place that it is scored on.
void find_confined_classes(const Dataset& all, HeldOut& held) {
  constexpr double kNearlyAll = 0.9;
  const std::vector<size_t> cut = held.layout.squares.empty() ? std::vector<size_t>() : classes_in_one_place(all);
  std::vector<std::string> names;
  for (size_t label = 0; label < all.classes.size(); ++label) {
    const auto pixels = static_cast<double>(held.data.class_pixels[label]);
    if (pixels <= kNearlyAll * static_cast<double>(all.class_pixels[label]) && std::ranges::count(cut, label) == 0)
      continue;
    held.confined_classes.push_back(static_cast<int64_t>(label));
    names.push_back(class_in_quotes(all, label));
  }
  if (names.empty()) return;
  held.notes.push_back(
      fmt::format("Too few places hold {} for the folds to both learn and score it, so it gets no scores. Label more "
                  "places [train.validation.folds]",
                  join(names, " or ")));
}

// Every label must be scored in a fold. Otherwise the held-out ground yields where training cannot.
void keep_apart(Dataset& rest, HeldOut& held, const Split& split) {
  const std::vector<size_t> spared = cut_gap_from_training(rest, held.data, split.gap);
  if (spared.empty()) return;
  if (split.folds == 0) {
    take_gap(held.data, rest, split.gap);
    return;
  }
  std::vector<std::string> names;
  for (const size_t label : spared) {
    names.push_back(class_in_quotes(rest, label));
    if (rest.task->has_classes) held.confined_classes.push_back(static_cast<int64_t>(label));
  }
  held.notes.push_back(
      fmt::format("The gap would leave little of {} to train on, so none is kept there. Label more "
                  "places, or make it narrower [train.validation.gap]",
                  join(names)));
}

}  // namespace

int64_t side_of_plots(const Dataset& training, double share) {
  double area = 0;
  for (const LabelledScene& scene : training.scenes) area += static_cast<double>(scene.size.area());
  const auto typical_scene = static_cast<int64_t>(std::sqrt(area / static_cast<double>(training.scenes.size())));
  return std::min(choose_plots(training, Ground(training), share).second, typical_scene);
}

HeldOut hold_out(Dataset& training, const Split& split, const TrainedGround& trained) {
  DELTA_ASSERT(split.share >= 0 && split.share < 1);
  HeldOut held{without_labels(training)};
  Dataset rest = without_labels(training);
  if (split.is_shuffled) {
    rest = training;
    hold_out_shuffled(rest, held.data, split);
    Dataset seen = take_trained_labels(held.data, trained);
    held.lacks_unseen_ground = held.data.labelled_pixels() == 0 && seen.labelled_pixels() > 0;
    move_labels(seen, rest);
  } else if (Deal deal = deal_unseen(training, split, trained); deal.fills_every_part()) {
    const auto own = static_cast<int>(split.fold + 1);
    for (int fold = 1; fold <= split.folds; ++fold) count_scored_pixels(deal.parts[fold], deal.layout);
    move_labels(deal.parts[own], held.data);
    for (Dataset& part : deal.parts) move_labels(part, rest);
    held.notes = std::move(deal.notes);
    held.layout = std::move(deal.layout);
    note_features(held.layout, own, held.notes);
    keep_apart(rest, held, split);
    if (split.folds == 0) count_scored_pixels(held.data, held.layout);
  } else {
    held.lacks_unseen_ground = !trained.digests.empty() && deal_out(training, training, split).fills_every_part();
  }
  drop_unlabelled_scenes(held.data);
  if (held.data.scenes.empty()) return {.data = std::move(held.data), .lacks_unseen_ground = held.lacks_unseen_ground};
  if (split.folds > 0) {
    find_confined_classes(training, held);
  } else {
    note_uneven_classes(training, held.data, held.notes);
  }
  training = std::move(rest);
  drop_unlabelled_scenes(training);
  return held;
}

void drop_unlabelled_scenes(Dataset& dataset) {
  std::erase_if(dataset.scenes, [](const LabelledScene& scene) { return !scene.coverage.any(whole(scene.size)); });
}

}  // namespace delta::ml
