// What each image of a surveyed dataset holds, as text.
#pragma once

#include <string>

#include "ml/data/dataset.h"

namespace delta::ml {

// Reads the image again, for its class shares and the statistics of its bands before preprocessing.
std::string describe_scene(const LabelledScene& scene, const Dataset& dataset);

// The totals, and the class shares of the whole set.
std::string describe_dataset(const Dataset& dataset);

}  // namespace delta::ml
