#include "ml/data/dataset.h"

#include <algorithm>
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

void LabelledScene::read_values(const Window& window, std::vector<float>& values) const {
  std::vector<imagery::LabelCode> codes;
  labels->read_codes(window, codes);
  std::vector<int32_t> counted(window.area());
  coverage.mask(window, counted);
  values.resize(codes.size());
  for (size_t pixel = 0; pixel < codes.size(); ++pixel)
    values[pixel] = imagery::value_of_code(counted[pixel] == imagery::kNoClass ? imagery::kNoCode : codes[pixel]);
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
