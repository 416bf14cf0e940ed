#include "ml/splits/gap.h"

#include <algorithm>
#include <functional>

#include "base/interrupt.h"
#include "ml/splits/plots.h"

namespace delta::ml {

Dataset take_gap(Dataset& from, const Dataset& others, int64_t gap) {
  using imagery::Window;
  Dataset taken = without_labels(from);
  if (gap == 0) return taken;
  const Ground ground(others, gap);
  const int64_t side = std::max<int64_t>(gap / 4, 1);
  const std::function<void(size_t, const Window&)> cut = [&](size_t place, const Window& window) {
    const std::vector<Piece> pieces = ground.here(place, window);
    if (!has_labels(from, pieces)) return;
    throw_if_interrupted();
    const Window around = with_margin(window, gap);
    if (!has_labels(others, ground.here(place, around)) && !has_labels(others, ground.elsewhere(place, around))) return;
    if (std::max(window.rows, window.columns) <= side) return move_pieces(pieces, from, taken);
    for (const Window& quarter : cut_into_windows(window, {(window.rows + 1) / 2, (window.columns + 1) / 2}))
      cut(place, quarter);
  };
  for (size_t place = 0; place < ground.places(); ++place) {
    for (const Window& window : labelled_squares(from, ground, place, 256)) cut(place, window);
  }
  recount(taken, from);
  return taken;
}

std::vector<size_t> cut_gap_from_training(Dataset& training, const Dataset& held, int64_t gap) {
  Dataset taken = take_gap(training, held, gap);
  std::vector<size_t> spared;
  for (size_t label = 0; label < taken.class_pixels.size(); ++label) {
    if (taken.class_pixels[label] > 3 * training.class_pixels[label]) spared.push_back(label);
  }
  if (spared.empty()) return spared;
  std::vector<int32_t> classes;
  Dataset kept = take_labels(taken, [&](size_t scene, const imagery::Window& block, std::vector<uint8_t>& marks) {
    taken.scenes[scene].read_truth(block, classes);
    std::ranges::transform(classes, marks.begin(), [&](int32_t label) {
      return label != imagery::kNoClass && std::ranges::binary_search(spared, static_cast<size_t>(label));
    });
  });
  move_labels(kept, training);
  return spared;
}

}  // namespace delta::ml
