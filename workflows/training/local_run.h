// One run in a folder on this machine: survey, plan, train. Folds, buckets and managed jobs all come down to it.
#pragma once

#include "workflows/training/run.h"

namespace delta::ml {

TrainingResult train_locally(config::Config config, const TrainingRequest& request, RunServices services = {});

}  // namespace delta::ml
