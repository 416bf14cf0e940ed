// Checks --threshold against a model's classes.
#pragma once

#include <vector>

#include "config/config.h"
#include "ml/model/model.h"
#include "ml/prediction/tiling.h"

namespace delta::ml {

// Those of evaluate.threshold, in the order of the classes. At least one class is left without.
std::vector<ClassThreshold> thresholds_for(const Model& model, const config::Config& config);

}  // namespace delta::ml
