// What the leader has learnt from reading all of the data, so that a follower need only read the samples of its share.
#pragma once

#include "cluster/ranks/message.h"
#include "ml/planning/plan.h"

namespace delta::ml {

void put_survey(Message& message, const Datasets& data, const SamplingSettings& sampling);

// Opens the files that the resolved config names, and reads no pixel. Of the plan, it has what a step needs.
Preparation take_survey(Message& message, const config::Config& config, const Model& model);

}  // namespace delta::ml
