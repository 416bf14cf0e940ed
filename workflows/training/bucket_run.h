// Lets training, which works in a local folder, keep its run in a bucket.
#pragma once

#include <string>

#include "workflows/training/run.h"

namespace delta::ml {

// Empty unless the run is to be kept in a bucket.
std::string bucket_folder_of(const TrainingRequest& request);

// Trains in a local mirror of `url`, whose files are uploaded however the run ends. A failure of that is the error to
// end with.
TrainingResult train_in_bucket(const std::string& url, config::Config config, TrainingRequest request,
                               Surroundings around);

}  // namespace delta::ml
