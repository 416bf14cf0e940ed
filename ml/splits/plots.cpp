#include "ml/splits/plots.h"

#include <algorithm>
#include <functional>
#include <mutex>

#include "base/interrupt.h"
#include "base/shared_work.h"

namespace delta::ml {

using imagery::Window;

Plot plot_at(const Ground& ground, size_t place, const Window& window) {
  Plot plot{place, window, ground.here(place, window)};
  for (const Piece& piece : ground.elsewhere(place, window)) plot.pieces.push_back(piece);
  return plot;
}

std::vector<Window> labelled_squares(const Dataset& dataset, const Ground& ground, size_t place, int64_t side) {
  const auto is_labelled = [&](const Window& window) { return has_labels(dataset, ground.here(place, window)); };
  return windows_where(whole(ground.size_of(place)), {side, side}, is_labelled);
}

std::pair<std::vector<Plot>, int64_t> choose_plots(const Dataset& dataset, const Ground& ground, double share) {
  constexpr int64_t kWholeScene = int64_t{1} << 32;
  std::vector<Plot> plots;
  for (const int64_t side :
       {kWholeScene, int64_t{1024}, int64_t{512}, int64_t{256}, int64_t{128}, Coverage::kCellSide}) {
    plots.clear();
    // Ground that several grids show is a plot of each, and counts once.
    double count = 0;
    for (size_t place = 0; place < ground.places(); ++place) {
      for (const Window& window : labelled_squares(dataset, ground, place, side)) {
        plots.push_back(plot_at(ground, place, window));
        count += static_cast<double>(count_pixels(dataset, ground.here(place, window))) /
                 static_cast<double>(count_pixels(dataset, plots.back().pieces));
      }
    }
    if (count * share >= 2) return {std::move(plots), side};
  }
  return {std::move(plots), Coverage::kCellSide};
}

bool has_labels(const Dataset& dataset, std::span<const Piece> pieces) {
  return std::ranges::any_of(
      pieces, [&](const Piece& piece) { return dataset.scenes[piece.scene].coverage.any(piece.window); });
}

int64_t count_pixels(const Dataset& dataset, std::span<const Piece> pieces) {
  int64_t pixels = 0;
  for (const auto& [scene, window] : pieces) pixels += dataset.scenes[scene].coverage.count(window);
  return pixels;
}

std::vector<int64_t> count_classes(const Dataset& dataset, std::span<const Piece> pieces) {
  if (dataset.class_pixels.size() == 1) return {count_pixels(dataset, pieces)};
  std::vector<Piece> reads;
  for (const auto& [scene, area] : pieces) {
    for (const Window& window : dataset.scenes[scene].coverage.windows(area, kSurveyWindow))
      reads.push_back({scene, window});
  }
  std::vector<int64_t> pixels(dataset.class_pixels.size());
  std::mutex adding;
  share_out(std::ssize(reads), [&](int64_t index) {
    throw_if_interrupted();
    std::vector<int32_t> classes;
    dataset.scenes[reads[index].scene].read_truth(reads[index].window, classes);
    std::vector<int64_t> found(pixels.size());
    for (size_t first = 0, end = 0; first < classes.size(); first = end) {
      while (end < classes.size() && classes[end] == classes[first]) ++end;
      if (classes[first] != imagery::kNoClass) found[classes[first]] += static_cast<int64_t>(end - first);
    }
    const std::scoped_lock lock(adding);
    std::ranges::transform(pixels, found, pixels.begin(), std::plus());
  });
  return pixels;
}

std::vector<Piece> whole_scenes(const Dataset& dataset) {
  std::vector<Piece> pieces;
  for (const LabelledScene& scene : dataset.scenes) pieces.push_back({pieces.size(), whole(scene.size)});
  return pieces;
}

Dataset without_labels(const Dataset& dataset) {
  Dataset empty = dataset;
  std::ranges::fill(empty.class_pixels, 0);
  for (LabelledScene& scene : empty.scenes) scene.coverage = Coverage(scene.size);
  return empty;
}

void move_pieces(std::span<const Piece> pieces, Dataset& from, Dataset& to) {
  for (const auto& [scene, window] : pieces) from.scenes[scene].coverage.move_to(to.scenes[scene].coverage, window);
}

void move_labels(Dataset& from, Dataset& to) {
  move_pieces(whole_scenes(from), from, to);
  std::ranges::transform(to.class_pixels, from.class_pixels, to.class_pixels.begin(), std::plus());
  std::ranges::fill(from.class_pixels, 0);
}

Dataset take_labels(Dataset& from, const LabelFilter& is_taken) {
  constexpr imagery::Size kBlock{4 * Coverage::kCellSide, 4 * Coverage::kCellSide};
  Dataset taken = without_labels(from);
  for (const auto& [scene, area] : whole_scenes(from)) {
    Coverage& source = from.scenes[scene].coverage;
    for (const Window& block : source.windows(area, kBlock)) {
      throw_if_interrupted();
      std::vector<uint8_t> staying = source.marks(block);
      std::vector<uint8_t> marks = staying;
      is_taken(scene, block, marks);
      for (size_t pixel = 0; pixel < marks.size(); ++pixel) {
        marks[pixel] &= staying[pixel];
        staying[pixel] -= marks[pixel];
      }
      source.record(block, staying);
      taken.scenes[scene].coverage.record(block, marks);
    }
  }
  recount(taken, from);
  return taken;
}

void recount(Dataset& taken, Dataset& from) {
  taken.class_pixels = count_classes(taken, whole_scenes(taken));
  std::ranges::transform(from.class_pixels, taken.class_pixels, from.class_pixels.begin(), std::minus());
}

}  // namespace delta::ml
