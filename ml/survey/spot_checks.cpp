#include "ml/survey/spot_checks.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/interrupt.h"

namespace delta::ml {
namespace {

using imagery::Window;

constexpr int64_t kSide = 256;
constexpr int64_t kMostWindows = 192;

struct Runs {
  std::vector<std::vector<int16_t>> lengths;  // by class
  int64_t borders = 0;
  int64_t open_ends = 0;
};

// A run that the window cuts counts as the part inside.
void add_line(const int32_t* labels, int64_t length, int64_t step, Runs& runs) {
  for (int64_t first = 0, end = 0; first < length; first = end) {
    const int32_t label = labels[first * step];
    while (end < length && labels[end * step] == label) ++end;
    if (label == imagery::kNoClass) continue;
    runs.lengths[label].push_back(static_cast<int16_t>(end - first));
    if (end < length) ++(labels[end * step] == imagery::kNoClass ? runs.open_ends : runs.borders);
  }
}

}  // namespace

std::vector<Piece> choose_windows(const Dataset& dataset) {
  RandomStream random(0, 0, 0, "spot checks");
  std::vector<Piece> chosen;
  int64_t seen = 0;
  for (size_t index = 0; index < dataset.scenes.size(); ++index) {
    const LabelledScene& scene = dataset.scenes[index];
    for (const Window& window : scene.coverage.windows(whole(scene.size), {kSide, kSide})) {
      if (++seen <= kMostWindows) {
        chosen.push_back({index, window});
      } else if (const int64_t place = random.below(seen); place < kMostWindows) {
        chosen[place] = {index, window};
      }
    }
  }
  std::ranges::sort(chosen, {},
                    [](const Piece& each) { return std::tuple(each.scene, each.window.row, each.window.column); });
  return chosen;
}

ObjectSizes measure_object_sizes(const Dataset& dataset) {
  Runs runs{std::vector<std::vector<int16_t>>(dataset.classes.size())};
  std::vector<int32_t> labels;
  for (const auto& [scene, window] : choose_windows(dataset)) {
    throw_if_interrupted();
    dataset.scenes[scene].read_truth(window, labels);
    for (int64_t row = 0; row < window.rows; row += 2) add_line(&labels[row * window.columns], window.columns, 1, runs);
    for (int64_t column = 0; column < window.columns; column += 2)
      add_line(&labels[column], window.rows, window.columns, runs);
  }
  std::erase_if(runs.lengths, [](const auto& lengths) { return lengths.empty(); });
  ObjectSizes sizes{.typical = 1, .fine = 1, .thinnest = kSide, .shows_borders = runs.borders >= runs.open_ends};
  for (std::vector<int16_t>& lengths : runs.lengths) {
    std::ranges::sort(lengths);
    const double share = 1 / static_cast<double>(runs.lengths.size());
    sizes.typical *= std::pow(lengths[lengths.size() / 2], share);
    sizes.fine *= std::pow(lengths[lengths.size() / 4], share);
    sizes.thinnest = std::min<double>(sizes.thinnest, lengths[lengths.size() / 2]);
  }
  return sizes;
}

std::vector<std::vector<float>> sample_band_values(const Dataset& dataset) {
  constexpr int64_t kMostPixels = 100'000;
  const std::vector<Piece> windows = choose_windows(dataset);
  int64_t area = 0;
  for (const Piece& piece : windows) area += piece.window.area();
  // Odd, so that it does not keep to the same columns.
  const int64_t spacing = area / kMostPixels | 1;
  std::vector<std::vector<float>> bands(dataset.inputs.bands.size());
  imagery::Pixels pixels;
  for (const auto& [scene, window] : windows) {
    throw_if_interrupted();
    dataset.scenes[scene].image->read(window, pixels);
    for (int64_t pixel = 0; pixel < window.area(); pixel += spacing) {
      for (size_t band = 0; pixels.valid[pixel] != 0 && band < bands.size(); ++band) {
        const float value = pixels.values[pixel * bands.size() + band];
        if (!std::isnan(value)) bands[band].push_back(value);
      }
    }
  }
  for (std::vector<float>& values : bands) std::ranges::sort(values);
  return bands;
}

}  // namespace delta::ml
