#include <algorithm>
#include <map>

#include "base/error.h"
#include "delta/tensor/random.h"
#include "imagery/scene.h"
#include "ml/data/dataset.h"
#include "ml/data/feature_split.h"

namespace delta::ml {
namespace {

using imagery::Window;

// Ground that is held out, or kept, as a whole.
struct Plot {
  std::vector<size_t> scenes;  // all on one grid
  Window window;
  int64_t pixels = 0;
};

// The scenes of each place, in the order in which the places first occur.
std::vector<std::vector<size_t>> group_by_grid(const Dataset& dataset) {
  std::map<std::pair<std::array<double, 6>, std::string>, size_t> place_of_grid;
  std::vector<std::vector<size_t>> places;
  for (size_t index = 0; index < dataset.scenes.size(); ++index) {
    const imagery::Georeference& where = dataset.scenes[index].image->info().georeference;
    size_t place = places.size();
    if (where.transform) place = place_of_grid.try_emplace({*where.transform, where.crs_code}, place).first->second;
    if (place == places.size()) places.emplace_back();
    places[place].push_back(index);
  }
  return places;
}

std::vector<Plot> cut_into_plots(const Dataset& dataset, int64_t side) {
  std::vector<Plot> plots;
  for (const std::vector<size_t>& scenes : group_by_grid(dataset)) {
    Window extent;
    for (const size_t scene : scenes) {
      extent.rows = std::max(extent.rows, dataset.scenes[scene].size.rows);
      extent.columns = std::max(extent.columns, dataset.scenes[scene].size.columns);
    }
    for (const Window& window : cut_into_windows(extent, {side, side})) {
      Plot plot{scenes, window};
      for (const size_t scene : scenes) plot.pixels += dataset.scenes[scene].coverage.count(window);
      if (plot.pixels > 0) plots.push_back(std::move(plot));
    }
  }
  return plots;
}

// The largest plots of which about two or more make up the share. Small ones leak more context across the split.
std::vector<Plot> choose_plots(const Dataset& dataset, double share) {
  constexpr int64_t kWholeScene = int64_t{1} << 32;
  std::vector<Plot> plots;
  for (const int64_t side :
       {kWholeScene, int64_t{1024}, int64_t{512}, int64_t{256}, int64_t{128}, Coverage::kCellSide}) {
    plots = cut_into_plots(dataset, side);
    if (static_cast<double>(plots.size()) * share >= 2) break;
  }
  return plots;
}

std::vector<int64_t> count_classes(const Dataset& dataset, const Plot& plot) {
  std::vector<int64_t> pixels(dataset.class_pixels.size());
  std::vector<int32_t> classes;
  for (const size_t index : plot.scenes) {
    const LabelledScene& scene = dataset.scenes[index];
    for (const Window& window : cut_into_windows(plot.window, {256, 1024})) {
      if (!scene.coverage.any(window)) continue;
      scene.read_truth(window, classes);
      for (const int32_t label : classes) {
        if (label != imagery::kNoClass) ++pixels[label];
      }
    }
  }
  return pixels;
}

// A rare class must not be lost to training.
bool leaves_most_of_each_class(const Dataset& training, const Dataset& held, const std::vector<int64_t>& taken,
                               double share) {
  for (size_t index = 0; index < taken.size(); ++index) {
    const auto total = static_cast<double>(training.class_pixels[index] + held.class_pixels[index]);
    if (static_cast<double>(held.class_pixels[index] + taken[index]) > total * (1 + share) / 2) return false;
  }
  return true;
}

void hold_out_plots(Dataset& training, Dataset& held, double share, uint64_t seed) {
  std::vector<Plot> plots = choose_plots(training, share);
  RandomStream random(seed, 0, 0, "hold out");
  const double wanted = share * static_cast<double>(training.labelled_pixels());
  for (int64_t left = std::ssize(plots); left > 0; --left) {
    std::swap(plots[random.below(left)], plots[left - 1]);
    const Plot& plot = plots[left - 1];
    // A plot is taken only if that brings the total nearer to what is wanted.
    if (static_cast<double>(2 * held.labelled_pixels() + plot.pixels) > 2 * wanted) continue;
    const std::vector<int64_t> taken = count_classes(training, plot);
    if (!leaves_most_of_each_class(training, held, taken, share)) continue;
    for (const size_t scene : plot.scenes) {
      training.scenes[scene].coverage.move_to(held.scenes[scene].coverage, plot.window);
    }
    for (size_t index = 0; index < taken.size(); ++index) {
      training.class_pixels[index] -= taken[index];
      held.class_pixels[index] += taken[index];
    }
  }
}

}  // namespace

Dataset hold_out(Dataset& training, double share, uint64_t seed) {
  DELTA_ASSERT(share >= 0 && share < 1);
  Dataset held{.classes = training.classes, .inputs = training.inputs};
  held.class_pixels.resize(training.class_pixels.size());
  for (const LabelledScene& scene : training.scenes) {
    held.scenes.push_back({scene.image, scene.labels, scene.size, Coverage(scene.size), scene.content});
  }

  if (!hold_out_features(training, held, share, seed)) {
    hold_out_plots(training, held, share, seed);
    reunite_features(training, held);
  }

  const auto unlabelled = [](const LabelledScene& scene) { return !scene.coverage.any(whole(scene.size)); };
  std::erase_if(training.scenes, unlabelled);
  std::erase_if(held.scenes, unlabelled);
  return held;
}

}  // namespace delta::ml
