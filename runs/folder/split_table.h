// A run's split.csv: where the validation ground lies that it held out of its training data.
#pragma once

#include <string>

#include "ml/data/dataset.h"

namespace delta::ml {

// A row for each rectangle that holds such ground, with its outline in degrees if the image has a CRS.
std::string split_table(const Dataset& held);

}  // namespace delta::ml
