// Trains a model for each fold of the ground, and sums up their validation scores.
#pragma once

#include <string>
#include <vector>

#include "workflows/training/train.h"

namespace delta::ml {

// Whether the config asks for folds, and not for just one of them.
bool cross_validates(const config::Config& config);

// Each is an ordinary run, in fold-1, fold-2 and so on below the request's folder. If one is stopped, it is the last.
TrainingResult cross_validate(const config::Config& config, const TrainingRequest& request);

// A row for each finished fold, their mean and deviation, and for classes the scores of all their pixels together.
std::string summarise_folds(const std::vector<TrainingResult>& folds);

// The same for programs, without the folds' own figures. It is null where one of them was stopped.
config::Value cross_validation_fields(const std::vector<TrainingResult>& folds);

}  // namespace delta::ml
