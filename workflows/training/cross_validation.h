// Trains a model for each fold of the ground.
#pragma once

#include "workflows/training/train.h"

namespace delta::ml {

// Whether the config asks for folds, and not for just one of them.
bool cross_validates(const config::Config& config);

// Each is an ordinary run, in fold-1, fold-2 and so on below the request's folder. If the request names a model, a
// run in `all` then trains it on every label. If a run is stopped, it is the last.
TrainingResult cross_validate(const config::Config& config, const TrainingRequest& request);

// train.validation.method of a fold's run, which has begun.
std::string split_method_of(const std::filesystem::path& run);

}  // namespace delta::ml
