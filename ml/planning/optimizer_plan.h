// The plan's optimizer, with its rate, decay and warm-up. docs/plan.md gives the reasons.
#pragma once

#include "ml/planning/plan.h"

namespace delta::ml {

// With its warm-up still open.
void plan_optimizer(config::Config& config, const NetworkSource& source);

// For labels that are easily learnt by heart. It must come before the step is compiled.
void strengthen_decay(config::Config& config, Plan& plan, int64_t steps_per_pass);

// Sets the warm-up to suit a run of about this length, if the optimizer is the plan's. The first step's rate stays.
void plan_warmup(config::Config& config, TrainingPlan& plan, int64_t expected_steps);

}  // namespace delta::ml
