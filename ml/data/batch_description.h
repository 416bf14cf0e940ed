// A batch in words: where each sample comes from, and what it holds.
#pragma once

#include <string>

#include "ml/data/batch_loader.h"

namespace delta::ml {

// "a.tif at row 16, column 32"
std::string describe_place(const imagery::Scene& scene, const imagery::Window& window);

// A line for each sample, each of which starts with a line break.
std::string describe_samples(const Batch& batch, const Dataset& dataset);

}  // namespace delta::ml
