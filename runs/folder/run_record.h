// A run's run.json: where it came from, what it ran on, how far it is, and how it scored.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/fields.h"
#include "imagery/rasters/classes.h"
#include "ml/tasks/task.h"

namespace delta::ml {

// `stopped` is by --stop-after. `killed` is never stored: it is `running` with no process at work.
enum class RunStatus { running, finished, interrupted, stopped, failed, killed };

std::string to_string(RunStatus status);

// One process's part of a run. Times are in UTC, and sort as text.
struct RunStart {
  std::string time;
  int64_t step = 0;  // steps done before it
  std::string version;
  std::string device;
  int64_t threads = 0;
  // What was changed for it, as "train.epochs: 5 -> 10".
  std::vector<std::string> changes;
};

struct DataSummary {
  std::string purpose;  // "training", "validation" or "test"
  int64_t scenes = 0;
  int64_t pixels = 0;  // labelled and valid
  std::string fingerprint;
};

struct RunRecord {
  std::string id;  // 32 random hexadecimal digits
  std::vector<std::filesystem::path> configs;
  config::Value settings;  // with secrets hidden
  RunStatus status = RunStatus::running;
  std::string error;  // why it failed
  std::string started;
  std::string finished;  // empty until then
  std::vector<RunStart> starts;

  // Where it last trained, in full, which tells a copy of the folder from the folder itself.
  std::string folder;
  // The model of --init or --resume MODEL, in full, and a fingerprint of all weights that came from other models.
  std::string first_model;
  std::string first_weights;

  std::string network;
  int64_t parameters = 0;
  std::string task_name;
  imagery::ClassTable classes;  // none for an autoencoder or a quantity
  std::string quantity;         // its name, or empty
  std::vector<DataSummary> data;

  int64_t step = 0;
  std::optional<int64_t> total_steps;  // unset while a time limit has yet to decide it
  int64_t steps_per_epoch = 1;
  double seconds = 0;
  // Of the weights that are kept, or would be if the run ended now.
  std::optional<Scoring> validation;
  std::optional<Scoring> test;
  std::optional<double> temperature;  // by which the saved model's logits are divided
  // Checksums of the copies of its model that the run has written elsewhere, and so may replace.
  std::vector<std::string> copies;
  // Likewise of the latest files that its callbacks have written.
  std::vector<std::string> callback_files;

  // Without what only the model knows.
  TaskPtr task() const;
};

std::string time_now();
std::string new_run_id();

config::fields::Codec<Scoring> scoring_codec();
config::fields::Codec<RunStart> start_codec();

void save_record(const RunRecord& record, const std::filesystem::path& run_folder);
// Unset if the folder has none of ours. Throws if it is of a later format.
std::optional<RunRecord> read_record(const std::filesystem::path& run_folder);

}  // namespace delta::ml
