// Opens a set of images that no model describes yet, and decides what their bands are.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "base/faults.h"
#include "imagery/scenes/scene.h"
#include "imagery/search/files.h"
#include "ml/data/inputs.h"

namespace delta::ml {

// Fills in all of `inputs` but the statistics and the preprocessing. An image that has a fault is unset.
std::vector<std::optional<imagery::Scene>> open_training_images(const std::vector<imagery::FoundFile>& found,
                                                                const imagery::ImageSettings& settings,
                                                                const std::shared_ptr<imagery::RasterCache>& cache,
                                                                InputDescription& inputs, const OnFault& on_fault);

}  // namespace delta::ml
