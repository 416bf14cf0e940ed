// The flags that cloud services give a training job.
#pragma once

#include "subcommands/command.h"
#include "workflows/training/train.h"

namespace delta::cli {

std::vector<Flag> job_flags();
bool is_managed_job(const Invocation& invocation, const config::Config& config);
// A job that has a run folder continues what is there, without --resume.
bool resumes_as_job(const Invocation& invocation, const config::Config& config);

// Trains as a managed job if a flag, the config or the environment says that this is one, and otherwise as usual.
ml::TrainingResult train_perhaps_as_job(const Invocation& invocation, config::Config config,
                                        ml::TrainingRequest request);

}  // namespace delta::cli
