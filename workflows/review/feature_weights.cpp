#include "workflows/review/feature_weights.h"

#include <algorithm>
#include <map>
#include <vector>

#include "base/interrupt.h"
#include "delta/tensor/random.h"
#include "ml/opinions/undrawn.h"

namespace delta::ml {
namespace {

using imagery::Window;
using FeatureSizes = std::map<int64_t, int64_t>;

// Among points, a polygon still keeps enough pixels to show how it varies.
constexpr int64_t kFewestKeptPixels = 16;

// Calls `visit(feature, first pixel, end)` for each run of pixels that count and belong to one feature.
template <class Visit>
void for_each_feature_run(const LabelledScene& scene, const Window& window, const std::vector<int32_t>& truth,
                          Visit visit) {
  std::vector<int64_t> features;
  features_of(scene)->read_features(window, features);
  for (int64_t first = 0, end = 0; first < window.area(); first = end) {
    while (end < window.area() && features[end] == features[first] && truth[end] == truth[first]) ++end;
    if (truth[first] != imagery::kNoClass) visit(features[first], first, end);
  }
}

std::vector<Window> labelled_blocks(const LabelledScene& scene) {
  return scene.coverage.windows(whole(scene.size), {4 * Coverage::kCellSide, 4 * Coverage::kCellSide});
}

FeatureSizes measure_features(const Dataset& data) {
  FeatureSizes sizes;
  std::vector<int32_t> truth;
  for (const LabelledScene& scene : data.scenes) {
    for (const Window& block : labelled_blocks(scene)) {
      throw_if_interrupted();
      scene.read_truth(block, truth);
      for_each_feature_run(scene, block, truth,
                           [&](int64_t feature, int64_t first, int64_t end) { sizes[feature] += end - first; });
    }
  }
  return sizes;
}

int64_t median_size(const FeatureSizes& sizes) {
  std::vector<int64_t> all;
  for (const auto& [feature, pixels] : sizes) all.push_back(pixels);
  const auto middle = all.begin() + std::ssize(all) / 2;
  std::ranges::nth_element(all, middle);
  return *middle;
}

}  // namespace

void weigh_features_alike(Dataset& training, uint64_t seed) {
  const auto has_only_features = [](const LabelledScene& scene) {
    return features_of(scene) != nullptr && !features_of(scene)->has_background();
  };
  if (training.scenes.empty() || !std::ranges::all_of(training.scenes, has_only_features)) return;
  const FeatureSizes sizes = measure_features(training);
  const int64_t most = std::max(median_size(sizes), kFewestKeptPixels);
  RandomStream random(seed, 0, 0, "feature weights");
  std::vector<int32_t> truth;
  for (LabelledScene& scene : training.scenes) {
    for (const Window& block : labelled_blocks(scene)) {
      throw_if_interrupted();
      scene.read_truth(block, truth);
      std::vector<uint8_t> kept = scene.coverage.marks(block);
      for_each_feature_run(scene, block, truth, [&](int64_t feature, int64_t first, int64_t end) {
        const int64_t size = sizes.at(feature);
        for (int64_t pixel = first; size > most && pixel < end; ++pixel) {
          if (random.below(size) < most) continue;
          kept[pixel] = 0;
          --training.class_pixels[truth[pixel]];
        }
      });
      scene.coverage.record(block, kept);
    }
  }
  std::erase_if(training.scenes, [](const LabelledScene& scene) { return !scene.coverage.any(whole(scene.size)); });
}

}  // namespace delta::ml
