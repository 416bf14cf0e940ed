// The parts of the plan that depend on what the bands hold. docs/plan.md gives the reasons.
#pragma once

#include "config/config.h"
#include "ml/data/dataset.h"

namespace delta::ml {

// For freshly surveyed data that is only standardised: takes the cube root of skewed bands and bounds outliers, if
// there are any, both in `training` and in the config.
void plan_standardisation(config::Config& config, Dataset& training);

void plan_augmentations(config::Config& config, const Dataset& training);

}  // namespace delta::ml
