// Trains a model as a config describes, from checking the data to scoring the result.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <vector>

#include "config/config.h"
#include "runs/folder/run_record.h"

namespace delta::ml {

struct ResumeRequest {
  // A run folder or a checkpoint. If empty: the request's run folder, or else the configs' newest run.
  std::filesystem::path from;
};

struct TrainingRequest {
  // Must be new or empty, unless its run is resumed. If it is not given, a new run goes to runs/<last config>-<time>.
  std::filesystem::path run_folder;
  // The files that the config was read from.
  std::vector<std::filesystem::path> configs;
  // Where a copy of the model goes, if anywhere.
  std::filesystem::path model;
  bool overwrite = false;
  // As in NASA DELTA, a model of that name is replaced. It is kept as a .bak file.
  bool replaces_model = false;
  // Where there is no run to resume, one starts.
  std::optional<ResumeRequest> resume;
  bool allow_changes = false;
  // Set by a managed job's flags. The config or the environment can also make the run a job.
  bool is_job = false;
  // From --job-dir. A job uses it if there is no `run_folder`.
  std::filesystem::path job_folder;
  // train.stop_after counts from here.
  std::chrono::steady_clock::time_point command_start = std::chrono::steady_clock::now();
  // train.time_limit counts from here, or else from the run's own start, as it does for each fold.
  std::optional<std::chrono::steady_clock::time_point> run_start;
  // Where --monitor resumes, if not in the run's own folder. Empty if the same command finds the run again.
  std::optional<std::filesystem::path> restart_folder;
};

struct TrainingResult {
  std::filesystem::path run_folder;
  std::filesystem::path model;
  // Its status is `finished`, or `stopped` by train.stop_after.
  RunRecord record;
  // Empty unless this is a cross-validation. Then `record` is that of its last run, and `model` is empty unless one
  // was asked for and has been trained.
  std::vector<TrainingResult> folds;
  std::filesystem::path final_run;  // on all labels, once it has begun
};

// `config` has the schema of runs/config/options.h. An interrupt saves a checkpoint, then throws Interrupted.
TrainingResult train(config::Config config, TrainingRequest request);

}  // namespace delta::ml
