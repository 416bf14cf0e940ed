// What training takes over from NASA DELTA: its defaults, and where it looks for a network's file.
#pragma once

#include "ml/planning/plan.h"

namespace delta::ml {

Defaults nasa_defaults();

// What train.network says.
NetworkSource network_source(const config::Config& config);

}  // namespace delta::ml
