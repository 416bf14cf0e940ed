// Finds where the classes lie that a plain grid of tiles would seldom show.
#pragma once

#include <cstdint>
#include <vector>

#include "ml/data/dataset.h"

namespace delta::ml {

struct ScenePixel {
  uint32_t scene;
  int32_t row;
  int32_t column;
};

struct RareClass {
  size_t index;                    // in the dataset's classes
  std::vector<ScenePixel> pixels;  // evenly spaced among all of its pixels
};

// Those with under 1% of the labelled pixels, but more than a speck. Reads the labels only if there are any.
std::vector<RareClass> find_rare_classes(const Dataset& dataset);

}  // namespace delta::ml
