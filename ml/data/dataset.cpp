#include "ml/data/dataset.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/interrupt.h"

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
  const std::vector<uint8_t> counted = coverage.marks(window);
  const size_t channels = targets.size() / counted.size();
  for (size_t pixel = 0; pixel < counted.size(); ++pixel) {
    if (counted[pixel] == 0) std::fill_n(&targets[pixel * channels], channels, NAN);
  }
}

void LabelledScene::for_each_truth(const Window& area, const TruthVisitor& visit) const {
  std::vector<int32_t> classes;
  for (const Window& window : coverage.windows(area, kSurveyWindow)) {
    throw_if_interrupted();
    read_truth(window, classes);
    visit(window, classes);
  }
}

int64_t Dataset::labelled_pixels() const {
  return std::accumulate(class_pixels.begin(), class_pixels.end(), int64_t{0});
}

}  // namespace delta::ml
