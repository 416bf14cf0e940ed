#include <algorithm>
#include <map>

#include "base/error.h"
#include "delta/tensor/random.h"
#include "imagery/common_ground.h"
#include "imagery/scene.h"
#include "ml/data/dataset.h"
#include "ml/data/feature_split.h"

namespace delta::ml {
namespace {

using imagery::Window;

struct Piece {
  size_t scene;
  Window window;
};

// Ground that is held out, or kept, as a whole: a square of one grid, in every scene that shows it.
struct Plot {
  std::vector<Piece> pieces;
  int64_t own_pixels = 0;  // in the scenes on that grid
};

int64_t count_pixels(const Dataset& dataset, const Plot& plot) {
  int64_t pixels = 0;
  for (const auto& [scene, window] : plot.pieces) pixels += dataset.scenes[scene].coverage.count(window);
  return pixels;
}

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

class PlotCutter {
 public:
  explicit PlotCutter(const Dataset& dataset)
      : dataset_(dataset), places_(group_by_grid(dataset)), grids_(grids_of_places()), common_ground_(grids_) {}

  std::vector<Plot> cut(int64_t side) const {
    std::vector<Plot> plots;
    for (size_t place = 0; place < places_.size(); ++place) {
      for (const Window& window : cut_into_windows(whole(grids_[place].size), {side, side})) {
        Plot plot;
        for (const size_t scene : places_[place]) plot.pieces.push_back({scene, window});
        plot.own_pixels = count_pixels(dataset_, plot);
        if (plot.own_pixels == 0) continue;
        for (const auto& [other, there] : common_ground_.elsewhere(place, window)) {
          for (const size_t scene : places_[other]) plot.pieces.push_back({scene, there});
        }
        plots.push_back(std::move(plot));
      }
    }
    return plots;
  }

 private:
  std::vector<imagery::Grid> grids_of_places() const {
    std::vector<imagery::Grid> grids;
    for (const std::vector<size_t>& scenes : places_) {
      imagery::Size& size = grids.emplace_back(grid_of(dataset_.scenes[scenes[0]].image->info())).size;
      for (const size_t scene : scenes) {
        size.rows = std::max(size.rows, dataset_.scenes[scene].size.rows);
        size.columns = std::max(size.columns, dataset_.scenes[scene].size.columns);
      }
    }
    return grids;
  }

  const Dataset& dataset_;
  std::vector<std::vector<size_t>> places_;
  std::vector<imagery::Grid> grids_;
  imagery::CommonGround common_ground_;
};

// The largest plots of which about two or more make up the share. Small ones leak more context across the split.
std::vector<Plot> choose_plots(const Dataset& dataset, double share) {
  constexpr int64_t kWholeScene = int64_t{1} << 32;
  const PlotCutter cutter(dataset);
  std::vector<Plot> plots;
  for (const int64_t side :
       {kWholeScene, int64_t{1024}, int64_t{512}, int64_t{256}, int64_t{128}, Coverage::kCellSide}) {
    plots = cutter.cut(side);
    // Ground that several grids show is a plot of each, and counts once.
    double count = 0;
    for (const Plot& plot : plots) {
      count += static_cast<double>(plot.own_pixels) / static_cast<double>(count_pixels(dataset, plot));
    }
    if (count * share >= 2) break;
  }
  return plots;
}

std::vector<int64_t> count_classes(const Dataset& dataset, const Plot& plot) {
  std::vector<int64_t> pixels(dataset.class_pixels.size());
  std::vector<int32_t> classes;
  for (const Piece& piece : plot.pieces) {
    const LabelledScene& scene = dataset.scenes[piece.scene];
    for (const Window& window : cut_into_windows(piece.window, {256, 1024})) {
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
    if (static_cast<double>(2 * held.labelled_pixels() + count_pixels(training, plot)) > 2 * wanted) continue;
    const std::vector<int64_t> taken = count_classes(training, plot);
    if (!leaves_most_of_each_class(training, held, taken, share)) continue;
    for (const auto& [scene, window] : plot.pieces) {
      training.scenes[scene].coverage.move_to(held.scenes[scene].coverage, window);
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
  Dataset held{.classes = training.classes, .inputs = training.inputs, .quantity = training.quantity};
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
