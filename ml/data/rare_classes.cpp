#include "ml/data/rare_classes.h"

#include <algorithm>
#include <functional>

#include "base/rounding.h"

namespace delta::ml {
namespace {

constexpr double kRareBelowShare = 0.01;
// Fewer are more likely a slip of the mouse than a class, and a run would learn that one place by heart.
constexpr int64_t kFewestPixels = 50;
constexpr int64_t kMostPixelsKept = 16'384;

}  // namespace

std::vector<RareClass> find_rare_classes(const Dataset& dataset) {
  const double rare_below = kRareBelowShare * static_cast<double>(dataset.labelled_pixels());
  std::vector<RareClass> found;
  // By class, one pixel in so many is kept; 0 keeps none.
  std::vector<int64_t> spacings;
  for (size_t index = 0; index < dataset.classes.size(); ++index) {
    const int64_t pixels = dataset.class_pixels[index];
    const bool is_rare = pixels >= kFewestPixels && static_cast<double>(pixels) < rare_below;
    spacings.push_back(is_rare ? ceil_div(pixels, kMostPixelsKept) : 0);
    found.push_back({index, {}});
  }
  if (std::ranges::none_of(spacings, std::identity())) return {};

  std::vector<int64_t> seen(spacings.size());
  for (uint32_t index = 0; index < dataset.scenes.size(); ++index) {
    const LabelledScene& scene = dataset.scenes[index];
    scene.for_each_truth(whole(scene.size), [&](const imagery::Window& window, const std::vector<int32_t>& classes) {
      for (int64_t at = 0; at < window.area(); ++at) {
        const int32_t label = classes[at];
        if (label < 0 || spacings[label] == 0 || seen[label]++ % spacings[label] != 0) continue;
        found[label].pixels.push_back({index, static_cast<int32_t>(window.row + at / window.columns),
                                       static_cast<int32_t>(window.column + at % window.columns)});
      }
    });
  }
  std::erase_if(found, [](const RareClass& rare) { return rare.pixels.empty(); });
  return found;
}

}  // namespace delta::ml
