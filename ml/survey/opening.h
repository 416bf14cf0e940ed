// Finds and opens a set's images, and gives each its labels and its part of the area of interest.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "imagery/rasters/raster_cache.h"
#include "imagery/vectors/area.h"
#include "ml/survey/survey.h"

namespace delta::ml {

struct OpenedScene {
  std::shared_ptr<const imagery::Scene> image;
  std::shared_ptr<imagery::Labels> labels;  // null if the task uses none
  std::optional<imagery::AreaOnGrid> area;
};

struct OpenedSet {
  std::shared_ptr<imagery::RasterCache> cache;
  InputDescription inputs;
  // Without the images that lie outside the area, or are skipped for having no labels.
  std::vector<OpenedScene> scenes;
  LabelReading reading;

  // Has the labels give the indices of these classes, or 0 for any value if there are none.
  void look_up(const imagery::ClassTable& classes) const;
};

// Without a model's `inputs`, the images decide them, all but the statistics. `scored` is null for training data, and
// else has the model's classes.
OpenedSet open_set(const DatasetSettings& settings, const std::optional<InputDescription>& inputs,
                   const imagery::ClassTable* scored, const std::string& purpose);

Error no_usable_image();

}  // namespace delta::ml
