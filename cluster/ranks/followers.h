// Training on several ranks. The leader has the run: its folder, its schedule, its callbacks and its clock. It orders
// the followers to take each step and each validation with it.
#pragma once

#include <memory>

#include "config/config.h"
#include "ml/training/trainer.h"

namespace delta::ml {

// As make_engine(), with the followers as its team if there are any.
Engine make_leading_engine(const config::Config& config);

// The leader's side. Keeps the reference, and sends the config as it is once it has been planned.
std::unique_ptr<Followers> make_followers(const config::Config& config);

// A follower's side. It returns when the leader has left.
void follow_training(const config::Schema& schema, const WorkShare& scoring_share);

}  // namespace delta::ml
