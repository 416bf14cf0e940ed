// Trains a model as a config describes, from checking the data to scoring the result.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "config/config.h"
#include "runs/folder/run_record.h"

namespace delta::ml {

struct ResumeRequest {
  // A run folder or a checkpoint. If empty: the request's run folder, or else the configs' newest run.
  std::filesystem::path from;
  bool allow_changes = false;
};

// A validation on the way, or the end of the run with the weights that it keeps.
struct Evaluated {
  std::filesystem::path run_folder;  // on this machine
  int64_t step = 0;
  Figures figures;  // as in metrics.csv; none at the end
  bool is_final = false;
  // Gives a file with these weights: a checkpoint, which this saves with the tables, or the run's model.
  std::function<std::filesystem::path()> save;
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
  // train.stop_after counts from here.
  std::chrono::steady_clock::time_point command_start = std::chrono::steady_clock::now();
  // Optional. The second is called on another thread, when a checkpoint holds steps that none before it did.
  std::function<void(const std::filesystem::path&)> on_run_folder;
  std::function<void()> on_progress_saved;
  // Optional. The first gets the columns that validation will fill, before anything is written. Both may throw.
  std::function<void(const std::vector<std::string>&)> on_plan;
  std::function<void(const Evaluated&)> on_evaluation;
  // Optional. The record knows the copy of the model, which is written next unless this throws.
  std::function<void()> on_copy_recorded;
};

struct TrainingResult {
  std::filesystem::path run_folder;
  std::filesystem::path model;
  // Its status is `finished`, or `stopped` by train.stop_after.
  RunRecord record;
};

// `config` has the schema of runs/config/options.h. An interrupt saves a checkpoint, then throws Interrupted.
TrainingResult train(config::Config config, const TrainingRequest& request);

}  // namespace delta::ml
