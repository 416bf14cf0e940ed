// Networks for property tests.
#pragma once

#include "delta/conformance/experiment.h"

namespace delta::conformance {

// Random layers with skip connections, at the input's resolution. The image's sides must be multiples of 12.
Value random_network(Experiment& e, Value image, uint64_t seed, bool training);

}  // namespace delta::conformance
