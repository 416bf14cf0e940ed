// Gives opened images their labels and their part of the area of interest, ready to be surveyed.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "imagery/labels/labels.h"
#include "imagery/scenes/scene.h"
#include "imagery/search/pairing.h"
#include "imagery/vectors/area.h"
#include "ml/data/dataset.h"

namespace delta::ml {

struct Labelling {
  struct Entry {
    std::shared_ptr<const imagery::Scene> image;
    std::shared_ptr<imagery::Labels> labels;  // null if the pairing has none
    std::optional<imagery::AreaOnGrid> area;
  };

  // Without the images that lie outside the area, or are skipped for having no labels.
  std::vector<Entry> scenes;
  imagery::LabelEncoding encoding = imagery::LabelEncoding::index;
  imagery::ClassTable declared;
  imagery::LabelNames names;
  TaskPtr task;
};

Error no_usable_image();

// `images` are the pairing's, unset where they had a fault. The classes are `of_model` if that is given, and else the
// settings'.
Labelling label_images(std::vector<std::optional<imagery::Scene>> images, imagery::Pairing pairing,
                       const DatasetSettings& settings, const imagery::ClassTable* of_model,
                       const std::shared_ptr<imagery::RasterCache>& cache);

}  // namespace delta::ml
