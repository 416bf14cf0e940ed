#include "ml/data/dataset.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/interrupt.h"
#include "imagery/labels/labels.h"

namespace delta::ml {

using imagery::Window;

void LabelledScene::read_truth(const Window& window, std::vector<int32_t>& classes) const {
  if (labels) {
    labels->read_classes(window, classes);
  } else {
    classes.assign(window.area(), 0);
  }
  coverage.mask(window, classes);
}

void LabelledScene::read_targets(const Task& task, const Window& window, std::vector<float>& targets) const {
  task.read_targets(*labels, window, targets);
  std::vector<int32_t> counted(window.area());
  coverage.mask(window, counted);
  const size_t channels = targets.size() / counted.size();
  for (size_t pixel = 0; pixel < counted.size(); ++pixel) {
    if (counted[pixel] == imagery::kNoClass) std::fill_n(&targets[pixel * channels], channels, NAN);
  }
}

void LabelledScene::uncover_unlabelled() {
  Coverage labelled(size);
  std::vector<int32_t> classes;
  for (const Window& window : cut_into_windows(whole(size), {4 * Coverage::kCellSide, 16 * Coverage::kCellSide})) {
    throw_if_interrupted();
    if (!coverage.any(window)) continue;
    read_truth(window, classes);
    std::vector<uint8_t> counted(classes.size());
    std::ranges::transform(classes, counted.begin(), [](int32_t index) { return index != imagery::kNoClass; });
    labelled.record(window, counted);
  }
  coverage = std::move(labelled);
}

int64_t Dataset::labelled_pixels() const {
  return std::accumulate(class_pixels.begin(), class_pixels.end(), int64_t{0});
}

}  // namespace delta::ml
