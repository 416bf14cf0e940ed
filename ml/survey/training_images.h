// Opens a set of images that no model describes yet, and decides what their bands are.
#pragma once

#include <vector>

#include "imagery/search/files.h"
#include "ml/survey/opening.h"

namespace delta::ml {

// Gives `set` its images, of which one that has a fault is null, and all of its inputs but the statistics.
void open_training_images(const std::vector<imagery::FoundFile>& found, const DatasetSettings& settings,
                          OpenedSet& set);

}  // namespace delta::ml
