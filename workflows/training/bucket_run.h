// Lets training, which works in a local folder, keep its run in a bucket.
#pragma once

#include <functional>

#include "workflows/training/train.h"

namespace delta::ml {

using LocalTraining = std::function<TrainingResult(const TrainingRequest&)>;

// A local run folder is passed on as it is. One in a bucket is exchanged for its mirror, whose files are uploaded
// however the run ends; a failure of that is the error to end with.
TrainingResult train_wherever_kept(const TrainingRequest& request, const LocalTraining& train_on_disk);

}  // namespace delta::ml
