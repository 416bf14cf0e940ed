// The plan in a few lines, each with the keys that override it.
#pragma once

#include <string>

#include "ml/training/plan.h"

namespace delta::ml {

std::string summarise_plan(const config::Config& config, const Plan& plan, const NetworkSource& source,
                           const Dataset& training);

}  // namespace delta::ml
