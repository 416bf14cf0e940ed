#include "ml/data/rare_classes.h"

#include "base/interrupt.h"
#include "base/rounding.h"

namespace delta::ml {
namespace {

constexpr double kRareBelowShare = 0.01;
// Fewer are more likely a slip of the mouse than a class, and a run would learn that one place by heart.
constexpr int64_t kFewestPixels = 50;
constexpr int64_t kMostPixelsKept = 16'384;
constexpr imagery::Size kReadAtOnce{4 * Coverage::kCellSide, 16 * Coverage::kCellSide};

struct Tally {
  RareClass* rare = nullptr;
  int64_t spacing = 1;
  int64_t seen = 0;
};

void note_pixels(const std::vector<int32_t>& classes, uint32_t scene, const imagery::Window& window,
                 std::vector<Tally>& tallies) {
  for (int64_t at = 0; at < window.area(); ++at) {
    if (classes[at] < 0) continue;
    Tally& tally = tallies[classes[at]];
    if (tally.rare == nullptr || tally.seen++ % tally.spacing != 0) continue;
    tally.rare->pixels.push_back({scene, static_cast<int32_t>(window.row + at / window.columns),
                                  static_cast<int32_t>(window.column + at % window.columns)});
  }
}

}  // namespace

std::vector<RareClass> find_rare_classes(const Dataset& dataset) {
  const double rare_below = kRareBelowShare * static_cast<double>(dataset.labelled_pixels());
  std::vector<RareClass> found;
  for (size_t index = 0; index < dataset.classes.size(); ++index) {
    const int64_t pixels = dataset.class_pixels[index];
    if (pixels >= kFewestPixels && static_cast<double>(pixels) < rare_below) found.push_back({index, {}});
  }
  if (found.empty()) return found;

  std::vector<Tally> tallies(dataset.classes.size());
  for (RareClass& rare : found) {
    tallies[rare.index] = {&rare, ceil_div(dataset.class_pixels[rare.index], kMostPixelsKept)};
  }
  std::vector<int32_t> classes;
  for (uint32_t index = 0; index < dataset.scenes.size(); ++index) {
    const LabelledScene& scene = dataset.scenes[index];
    for (const imagery::Window& window : scene.coverage.windows(kReadAtOnce)) {
      throw_if_interrupted();
      scene.read_truth(window, classes);
      note_pixels(classes, index, window, tallies);
    }
  }
  std::erase_if(found, [](const RareClass& rare) { return rare.pixels.empty(); });
  return found;
}

}  // namespace delta::ml
