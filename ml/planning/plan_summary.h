// The plan in a few lines, each with the keys that override it.
#pragma once

#include <string>

#include "ml/planning/plan.h"

namespace delta::ml {

std::string summarise_plan(const config::Config& config, const Plan& plan, const NetworkSource& source,
                           const Dataset& training);

// With -v, each key that the plan set, as it would stand in a config.
void log_planned_keys(const config::Config& config);

}  // namespace delta::ml
