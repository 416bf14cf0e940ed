// Tells a tuning service how a trial is doing, in the file that the service reads.
#pragma once

#include <string>
#include <vector>

#include "cluster/jobs/job_environment.h"
#include "config/config.h"

namespace delta::ml {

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
