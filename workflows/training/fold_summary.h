// Sums up the validation scores of a cross-validation's folds.
#pragma once

#include <string>
#include <vector>

#include "workflows/training/train.h"

namespace delta::ml {

// A row for each finished fold, their mean and deviation, and the scores of all their pixels together.
std::string summarise_folds(const std::vector<TrainingResult>& folds);

// The same for programs, without the folds' own figures. It is null where one of them was stopped.
config::Value cross_validation_fields(const std::vector<TrainingResult>& folds);

}  // namespace delta::ml
