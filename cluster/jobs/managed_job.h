// Training as a job of a cloud service: see docs/managed-jobs.md.
#pragma once

#include <filesystem>

#include "cluster/jobs/job_environment.h"
#include "workflows/training/train.h"

namespace delta::ml {

// What the command line says. Any may be empty.
struct JobFolders {
  std::filesystem::path output;
  std::filesystem::path job;
};

// Empty if nothing names one and there is no trial.
std::filesystem::path run_folder_of_job(const JobFolders& folders, const JobEnvironment& environment);

// As train(), but a run that is in the request's folder goes on, and evaluations are reported and exported.
TrainingResult train_as_job(config::Config config, TrainingRequest request, const JobEnvironment& environment);

}  // namespace delta::ml
