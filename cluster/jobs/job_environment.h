// What Cloud ML Engine and Vertex AI tell a job through its environment, and the file in which a trial answers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "config/config.h"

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

struct TuningMetric {
  std::string column;  // of metrics.csv, as "val_rmse"
  std::string tag;     // what the service knows it by
};

// `columns` are the run's validation figures. The choice is job.metric, or else the service's tag if that names one, or
// else the task's main score.
TuningMetric choose_tuning_metric(const config::Config& config, const JobEnvironment& environment,
                                  const std::vector<std::string>& columns);

// Adds a line to the environment's metric file, which keeps the latest hundred.
void report_to_tuner(const JobEnvironment& environment, const std::string& tag, double value, int64_t step,
                     const std::string& checkpoint);

}  // namespace delta::ml
