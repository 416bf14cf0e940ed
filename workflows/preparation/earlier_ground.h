// Finds out which ground a run's first weights were trained on, since none of that may be validated on.
#pragma once

#include <filesystem>
#include <set>

#include "ml/planning/starting_point.h"

namespace delta::ml {

// From the model's own record. One of format 1 has none, so the data of its run is read and split again, if that can
// be found. Says what cannot be known. `reused` are the files of the network's Pretrained layers, or its encoder.
TrainedGround ground_of_first_weights(const StartingPoint& start, const std::set<std::filesystem::path>& reused);

}  // namespace delta::ml
