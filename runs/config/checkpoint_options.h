// The keys that say when a run saves and logs its state, and when it stops. None affects its result.
#pragma once

#include <optional>

#include "config/config.h"

namespace delta::ml {

void declare_checkpoints(config::Schema& schema);

// An interval of 0 is never.
struct CheckpointSettings {
  double every_seconds = 0;
  int64_t every_steps = 0;
  int64_t every_epochs = 0;
  int64_t keep = 1;
};

// delta's own keys win over NASA DELTA's, where they differ from their defaults.
CheckpointSettings checkpoint_settings(const config::Config& config);
int64_t steps_between_logs(const config::Config& config);

namespace option {

extern const config::Option<double> kStopAfter;

}  // namespace option
}  // namespace delta::ml
