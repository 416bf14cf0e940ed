#include "ml/splits/confined_classes.h"

#include <algorithm>
#include <map>
#include <set>

#include "ml/splits/plots.h"

namespace delta::ml {
namespace {

using imagery::Window;

constexpr int64_t kSideOfOnePlace = Coverage::kCellSide;

std::map<size_t, Window> bounds_of_classes(const LabelledScene& scene, const std::set<size_t>& wanted) {
  std::map<size_t, Window> bounds;
  scene.for_each_truth(whole(scene.size), [&](const Window& block, const std::vector<int32_t>& classes) {
    for (int64_t at = 0; at < block.area(); ++at) {
      if (classes[at] < 0 || !wanted.contains(classes[at])) continue;
      const Window pixel{block.row + at / block.columns, block.column + at % block.columns, 1, 1};
      Window& so_far = bounds.try_emplace(classes[at], pixel).first->second;
      so_far = bounding_window(so_far, pixel);
    }
  });
  return bounds;
}

}  // namespace

std::vector<size_t> classes_in_one_place(const Dataset& dataset) {
  std::set<size_t> wanted;
  for (size_t label = 0; label < dataset.classes.size(); ++label) {
    const int64_t pixels = dataset.class_pixels[label];
    if (pixels > 0 && pixels <= kSideOfOnePlace * kSideOfOnePlace * std::ssize(dataset.scenes)) wanted.insert(label);
  }
  std::vector<size_t> confined;
  const Ground ground(dataset);
  for (size_t place = 0; place < ground.places(); ++place) {
    for (const Piece& piece : ground.here(place, {})) {
      if (wanted.empty()) return confined;
      for (const auto& [label, bounds] : bounds_of_classes(dataset.scenes[piece.scene], wanted)) {
        wanted.erase(label);
        const int64_t room = kSideOfOnePlace - std::max(bounds.rows, bounds.columns);
        if (room < 0) continue;
        const Plot around = plot_at(ground, place, with_margin(bounds, room / 2));
        if (count_classes(dataset, around.pieces)[label] >= dataset.class_pixels[label]) confined.push_back(label);
      }
    }
  }
  return confined;
}

}  // namespace delta::ml
