// Reads how the config wants validation data cut from the training data, and cuts it.
#pragma once

#include <optional>

#include "ml/planning/plan.h"

namespace delta::ml {

// Refuses keys of cross-validation that contradict each other or the rest. It needs no data.
void check_folds(const config::Config& config);

// Unset if none is to be held out, or if there is too little and the user did not insist.
std::optional<Dataset> hold_out_validation(config::Config& config, const Plan& plan, Dataset& training);

}  // namespace delta::ml
