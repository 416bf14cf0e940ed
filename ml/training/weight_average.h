// An average of the weights over the end of a run, for train.keep: average.
#pragma once

#include <cstdint>

#include "ml/networks/weights.h"

namespace delta::ml {

// Fetching the weights from a GPU at every step would hold it up, and neighbouring steps differ little.
inline constexpr int64_t kStepsBetweenAverages = 8;

// Adds the weights after `step` to the average of those before, which is empty at first. Later steps count for more,
// so that the average lags by about a twentieth of the run, however long that turns out to be (Shamir and Zhang 2013).
void add_to_average(Weights& average, const Weights& latest, int64_t step);

}  // namespace delta::ml
