// What Cloud ML Engine and Vertex AI tell a job through its environment.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace delta::ml {

// Each text is empty if its variable is not set.
struct JobEnvironment {
  std::string cluster_variable;  // the one that lists the tasks
  int64_t tasks = 1;             // that run this command, of all types
  std::string trial;
  // These hold the trial already.
  std::filesystem::path model_folder;
  std::filesystem::path checkpoint_folder;
  std::filesystem::path tensorboard_folder;
  std::filesystem::path metric_file;
  std::string metric_tag;

  bool is_of_job() const;
};

// Throws if TF_CONFIG or CLUSTER_SPEC is malformed, or if they name different trials.
JobEnvironment read_job_environment();

// Each task would train alone, and all would write one folder. `ranks` is how many MPI has started.
void refuse_tasks_without_mpi(const JobEnvironment& environment, int ranks);

}  // namespace delta::ml
