// Opens a set of images that no model describes yet, and decides what their bands are.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "imagery/files.h"
#include "imagery/scene.h"
#include "ml/data/inputs.h"

namespace delta::ml {

// Fills in all of `inputs` but the statistics and the preprocessing.
std::vector<imagery::Scene> open_training_images(const std::vector<imagery::FoundFile>& found,
                                                 const imagery::ImageSettings& settings,
                                                 const std::shared_ptr<imagery::RasterCache>& cache,
                                                 InputDescription& inputs);

}  // namespace delta::ml
