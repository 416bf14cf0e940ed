// Training as a job of a cloud service: see docs/managed-jobs.md.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cluster/jobs/job_environment.h"
#include "workflows/training/run.h"

namespace delta::ml {

struct ManagedJob {
  // As it was given, without the keys of a run that is resumed.
  config::Config config;
  JobEnvironment environment;
  std::string export_name;
  TuningMetric metric;

  bool is_tuned() const { return !environment.metric_file.empty(); }
};

// Null unless the request, the config or the environment says that this is a job. Gives the config and the request the
// job's folders, so that a run which is in its folder goes on.
std::unique_ptr<ManagedJob> set_up_job(config::Config& config, TrainingRequest& request);

// Before anything is written. `columns` are the figures that validation will give.
void choose_job_metric(ManagedJob& job, const std::vector<std::string>& columns);

// Exports the model after validations and at the end, and reports validations to the tuning service.
class JobObserver final : public RunObserver {
 public:
  using RunObserver::RunObserver;

  void after_step() override;
  void on_model_saved() override;
};

// Also for a run that had finished before, since the service may not have heard of that.
void conclude_job(ManagedJob& job, const TrainingResult& result);

}  // namespace delta::ml
