#include "ml/data/dataset.h"

#include <numeric>

#include "imagery/labels.h"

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

int64_t Dataset::labelled_pixels() const {
  return std::accumulate(class_pixels.begin(), class_pixels.end(), int64_t{0});
}

}  // namespace delta::ml
