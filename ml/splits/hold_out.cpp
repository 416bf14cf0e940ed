#include "ml/splits/hold_out.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "base/interrupt.h"
#include "ml/data/shuffle.h"
#include "ml/splits/feature_split.h"
#include "ml/splits/ground.h"

namespace delta::ml {
namespace {

using imagery::Window;

// Ground that is held out, or kept, as a whole: a square of one grid, in every scene that shows it.
struct Plot {
  std::vector<Piece> pieces;
  int64_t own_pixels = 0;  // in the scenes on that grid
};

bool has_labels(const Dataset& dataset, const std::vector<Piece>& pieces) {
  return std::ranges::any_of(
      pieces, [&](const Piece& piece) { return dataset.scenes[piece.scene].coverage.any(piece.window); });
}

int64_t count_pixels(const Dataset& dataset, const Plot& plot) {
  int64_t pixels = 0;
  for (const auto& [scene, window] : plot.pieces) pixels += dataset.scenes[scene].coverage.count(window);
  return pixels;
}

std::vector<Window> labelled_squares(const Dataset& dataset, const Ground& ground, size_t place, int64_t side) {
  const auto is_labelled = [&](const Window& window) { return has_labels(dataset, ground.here(place, window)); };
  return windows_where(whole(ground.size_of(place)), {side, side}, is_labelled);
}

std::vector<Plot> cut_plots(const Dataset& dataset, const Ground& ground, int64_t side) {
  std::vector<Plot> plots;
  for (size_t place = 0; place < ground.places(); ++place) {
    for (const Window& window : labelled_squares(dataset, ground, place, side)) {
      Plot plot{ground.here(place, window)};
      plot.own_pixels = count_pixels(dataset, plot);
      for (const Piece& piece : ground.elsewhere(place, window)) plot.pieces.push_back(piece);
      plots.push_back(std::move(plot));
    }
  }
  return plots;
}

// The largest plots of which about two or more make up the share, and their side. Small ones leak more context across
// the split.
std::pair<std::vector<Plot>, int64_t> choose_plots(const Dataset& dataset, double share) {
  constexpr int64_t kWholeScene = int64_t{1} << 32;
  const Ground ground(dataset);
  std::vector<Plot> plots;
  for (const int64_t side :
       {kWholeScene, int64_t{1024}, int64_t{512}, int64_t{256}, int64_t{128}, Coverage::kCellSide}) {
    plots = cut_plots(dataset, ground, side);
    // Ground that several grids show is a plot of each, and counts once.
    double count = 0;
    for (const Plot& plot : plots) {
      count += static_cast<double>(plot.own_pixels) / static_cast<double>(count_pixels(dataset, plot));
    }
    if (count * share >= 2) return {std::move(plots), side};
  }
  return {std::move(plots), Coverage::kCellSide};
}

std::vector<int64_t> count_classes(const Dataset& dataset, const Plot& plot) {
  std::vector<int64_t> pixels(dataset.class_pixels.size());
  for (const auto& [scene, window] : plot.pieces) {
    dataset.scenes[scene].for_each_truth(window, [&](const Window&, const std::vector<int32_t>& classes) {
      for (const int32_t label : classes) {
        if (label != imagery::kNoClass) ++pixels[label];
      }
    });
  }
  return pixels;
}

// False if that would take too much of a class, as a rare one must not be lost to training.
bool take_plot(const Plot& plot, Dataset& training, Dataset& held, double share) {
  const std::vector<int64_t> taken = count_classes(training, plot);
  for (size_t index = 0; index < taken.size(); ++index) {
    const auto total = static_cast<double>(training.class_pixels[index] + held.class_pixels[index]);
    if (static_cast<double>(held.class_pixels[index] + taken[index]) > total * (1 + share) / 2) return false;
  }
  for (const auto& [scene, window] : plot.pieces)
    training.scenes[scene].coverage.move_to(held.scenes[scene].coverage, window);
  for (size_t index = 0; index < taken.size(); ++index) {
    training.class_pixels[index] -= taken[index];
    held.class_pixels[index] += taken[index];
  }
  return true;
}

// Plots of different grids overlap, so each gets only what none before it has got, whichever fold that went to.
void take_fold(const std::vector<Plot>& plots, Dataset& training, Dataset& held, const Split& split) {
  std::vector<Coverage> dealt;
  for (const LabelledScene& scene : training.scenes) dealt.emplace_back(scene.size);
  std::vector<int64_t> fold_pixels(split.folds);
  for (const Plot& plot : plots) {
    const auto smallest = std::ranges::min_element(fold_pixels);
    *smallest += count_pixels(training, plot);
    if (smallest - fold_pixels.begin() == split.fold && take_plot(plot, training, held, split.share)) continue;
    for (const auto& [scene, window] : plot.pieces) training.scenes[scene].coverage.move_to(dealt[scene], window);
  }
  for (size_t scene = 0; scene < dealt.size(); ++scene)
    dealt[scene].move_to(training.scenes[scene].coverage, whole(training.scenes[scene].size));
}

void hold_out_plots(Dataset& training, Dataset& held, const Split& split) {
  std::vector<Plot> plots = choose_plots(training, split.share).first;
  if (std::ssize(plots) < split.folds) return;
  shuffle(plots, RandomStream(split.seed, 0, 0, "hold out"));
  if (split.folds > 0) return take_fold(plots, training, held, split);
  const double wanted = split.share * static_cast<double>(training.labelled_pixels());
  for (const Plot& plot : plots) {
    // A plot is taken only if that brings the total nearer to what is wanted.
    if (static_cast<double>(2 * held.labelled_pixels() + count_pixels(training, plot)) <= 2 * wanted)
      take_plot(plot, training, held, split.share);
  }
}

// Drops the held-out ground that is near training labels. It is taken from that side, so that no label is lost to
// training, and in squares, so that the gap may be a quarter wider than was asked.
void cut_gap(const Dataset& training, Dataset& held, int64_t gap) {
  const Ground ground(training, gap);
  Plot all;
  std::vector<Coverage> dropped;
  for (const LabelledScene& scene : held.scenes) {
    all.pieces.push_back({dropped.size(), whole(scene.size)});
    dropped.emplace_back(scene.size);
  }
  const int64_t side = std::max<int64_t>(gap / 4, 1);
  const std::function<void(size_t, const Window&)> cut = [&](size_t place, const Window& window) {
    const std::vector<Piece> pieces = ground.here(place, window);
    if (!has_labels(held, pieces)) return;
    throw_if_interrupted();
    const Window around = with_margin(window, gap);
    if (!has_labels(training, ground.here(place, around)) && !has_labels(training, ground.elsewhere(place, around)))
      return;
    if (std::max(window.rows, window.columns) <= side) {
      for (const Piece& piece : pieces) held.scenes[piece.scene].coverage.move_to(dropped[piece.scene], window);
      return;
    }
    for (const Window& quarter : cut_into_windows(window, {(window.rows + 1) / 2, (window.columns + 1) / 2}))
      cut(place, quarter);
  };
  for (size_t place = 0; place < ground.places(); ++place) {
    for (const Window& window : labelled_squares(held, ground, place, 256)) cut(place, window);
  }
  held.class_pixels = count_classes(held, all);
}

}  // namespace

int64_t side_of_plots(const Dataset& training, double share) {
  double area = 0;
  for (const LabelledScene& scene : training.scenes) area += static_cast<double>(scene.size.area());
  const auto typical_scene = static_cast<int64_t>(std::sqrt(area / static_cast<double>(training.scenes.size())));
  return std::min(choose_plots(training, share).second, typical_scene);
}

HeldOut hold_out(Dataset& training, const Split& split) {
  DELTA_ASSERT(split.share >= 0 && split.share < 1);
  Dataset rest = training;
  Dataset held = training;
  std::ranges::fill(held.class_pixels, 0);
  for (LabelledScene& scene : held.scenes) scene.coverage = Coverage(scene.size);

  std::string note;
  if (!hold_out_features(rest, held, split, note)) {
    hold_out_plots(rest, held, split);
    note = reunite_features(rest, held);
  }
  if (split.gap > 0) cut_gap(rest, held, split.gap);

  const auto unlabelled = [](const LabelledScene& scene) { return !scene.coverage.any(whole(scene.size)); };
  if (!std::ranges::all_of(held.scenes, unlabelled)) training = std::move(rest);
  std::erase_if(training.scenes, unlabelled);
  std::erase_if(held.scenes, unlabelled);
  return {std::move(held), std::move(note)};
}

}  // namespace delta::ml
