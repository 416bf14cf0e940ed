#include "ml/splits/features.h"

#include <algorithm>
#include <bit>

#include "base/interrupt.h"
#include "delta/tensor/random.h"

namespace delta::ml {
namespace {

using imagery::BurntLabels;
using imagery::Window;

// With more features, or with less room between them, squares of ground hold every class and share less context.
constexpr size_t kMostScatteredFeatures = 5000;
constexpr double kLargestScatteredShare = 0.25;

std::vector<Piece> labelled_blocks(const Dataset& dataset) {
  std::vector<Piece> blocks;
  for (size_t index = 0; index < dataset.scenes.size(); ++index) {
    const LabelledScene& scene = dataset.scenes[index];
    for (const Window& block : blocks_under(whole(scene.size), scene.size)) {
      if (scene.coverage.any(block)) blocks.push_back({index, block});
    }
  }
  return blocks;
}

// By the box in the file's own coordinates, which neither the order of the features nor the images change.
uint64_t digest_of_outline(const imagery::Shape& shape) {
  uint64_t digest = 0;
  for (const double edge : {shape.box.low.x, shape.box.low.y, shape.box.high.x, shape.box.high.y})
    digest = combine_bits(digest, std::bit_cast<uint64_t>(edge));
  return digest;
}

// Calls `visit(feature, class, first pixel, count)` for each run of pixels that count and belong to one feature. Gives
// the digests of the features' outlines to `outlines` first.
template <class Visit>
void for_each_run(const LabelledScene& scene, const Window& block, std::map<int64_t, uint64_t>& outlines, Visit visit) {
  throw_if_interrupted();
  std::vector<int32_t> classes;
  scene.read_truth(block, classes);
  std::vector<int64_t> features(block.area(), BurntLabels::kNoFeature);
  for (const BurntLabels::Source& source : burnt_labels(scene)->sources()) {
    const auto number_of = [&](const imagery::Shape& shape) {
      const int64_t number = source.first_feature + shape.feature;
      outlines[number] = std::max(outlines[number], digest_of_outline(shape));
      return number;
    };
    source.burner.burn(block, number_of, features);
  }
  for (int64_t first = 0, end = 0; first < block.area(); first = end) {
    while (end < block.area() && features[end] == features[first] && classes[end] == classes[first]) ++end;
    if (features[first] == BurntLabels::kNoFeature || classes[first] == imagery::kNoClass) continue;
    visit(features[first], classes[first], first, end - first);
  }
}

Window bounds_of_run(const Window& block, int64_t first, int64_t count) {
  const int64_t row = first / block.columns;
  const int64_t rows = (first + count - 1) / block.columns - row + 1;
  if (rows > 1) return {block.row + row, block.column, rows, block.columns};
  return {block.row + row, block.column + first % block.columns, 1, count};
}

// Stops once there are more than `most`.
FeatureSizes count_up_to(const Dataset& dataset, const FeatureSizes* among, size_t most) {
  FeatureSizes sizes;
  for (const Piece& block : labelled_blocks(dataset)) {
    std::map<int64_t, uint64_t> outlines;
    for_each_run(
        dataset.scenes[block.scene], block.window, outlines,
        [&](int64_t feature, int32_t label, int64_t first, int64_t count) {
          if (among != nullptr && !among->contains(feature)) return;
          FeatureSize& size = sizes[feature];
          Window bounds = bounds_of_run(block.window, first, count);
          if (size.pixels > 0 && size.scene == block.scene) bounds = bounding_window(bounds, size.bounds);
          size = {size.pixels + count, label, block.scene, bounds, std::max(size.outline, outlines.at(feature))};
        });
    if (sizes.size() > most) break;
  }
  return sizes;
}

}  // namespace

const BurntLabels* burnt_labels(const LabelledScene& scene) {
  return dynamic_cast<const BurntLabels*>(scene.labels.get());
}

FeatureSizes count_features(const Dataset& dataset, const FeatureSizes* among) {
  return count_up_to(dataset, among, SIZE_MAX);
}

// With a file for each image, the same ground may be another feature on another date.
std::optional<FeatureSizes> scattered_features(const Dataset& dataset) {
  double pixels = 0;
  for (const LabelledScene& scene : dataset.scenes) {
    const BurntLabels* labels = burnt_labels(scene);
    if (labels == nullptr || labels->has_background() || labels->path() != dataset.scenes[0].labels->path())
      return std::nullopt;
    pixels += static_cast<double>(scene.size.area());
  }
  if (static_cast<double>(dataset.labelled_pixels()) > kLargestScatteredShare * pixels) return std::nullopt;
  FeatureSizes sizes = count_up_to(dataset, nullptr, kMostScatteredFeatures);
  if (sizes.size() > kMostScatteredFeatures) return std::nullopt;
  return sizes;
}

void move_features(Dataset& from, const std::map<int64_t, Dataset*>& destinations) {
  if (destinations.empty()) return;
  for (const Piece& block : labelled_blocks(from)) {
    Coverage& source = from.scenes[block.scene].coverage;
    std::vector<uint8_t> staying = source.marks(block.window);
    std::map<Dataset*, std::vector<uint8_t>> arrived;
    std::map<int64_t, uint64_t> outlines;
    for_each_run(from.scenes[block.scene], block.window, outlines,
                 [&](int64_t feature, int32_t label, int64_t first, int64_t count) {
                   const auto found = destinations.find(feature);
                   if (found == destinations.end() || found->second == &from) return;
                   Dataset& to = *found->second;
                   std::vector<uint8_t>& marks = arrived[&to];
                   if (marks.empty()) marks = to.scenes[block.scene].coverage.marks(block.window);
                   std::fill_n(&staying[first], count, 0);
                   std::fill_n(&marks[first], count, 1);
                   from.class_pixels[label] -= count;
                   to.class_pixels[label] += count;
                 });
    source.record(block.window, staying);
    for (const auto& [to, marks] : arrived) to->scenes[block.scene].coverage.record(block.window, marks);
  }
}

void move_features(const FeatureIds& features, Dataset& from, Dataset& to) {
  std::map<int64_t, Dataset*> destinations;
  for (const int64_t feature : features) destinations[feature] = &to;
  move_features(from, destinations);
}

}  // namespace delta::ml
