// What a run's config does not hold, and so can differ when `delta train RUN/config.yaml` repeats it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ml/planning/preparation.h"

namespace delta::ml {

// Of the weights that a run takes from other models. Empty if it takes none.
std::string fingerprint_of_first_weights(const Network& network);

// If one of the configs is a run's own, warns where the data or the first weights are no longer that run's.
void warn_if_no_repetition(const std::vector<std::filesystem::path>& configs, const Preparation& prepared);

}  // namespace delta::ml
