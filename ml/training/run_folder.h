// The folder in which a run leaves its config, its metrics and its model.
#pragma once

#include <filesystem>
#include <string>

#include "config/value.h"
#include "ml/runs/run_record.h"
#include "ml/training/callbacks.h"
#include "ml/training/train.h"

namespace delta::ml {

// A line of metrics.csv.
struct MetricsRow {
  int64_t epoch = 0;  // from 1
  int64_t step = 0;   // steps done
  double seconds = 0;
  double learning_rate = 0;
  Figures figures;  // those of training are since the row before
};

// Refuses an occupied or unwritable run folder or model file, and creates nothing.
void check_outputs(const TrainingOutputs& outputs);

// Renames or copies what is at `path` to the same name with .bak, if anything is there.
void keep_backup(const std::filesystem::path& path);

class RunFolder {
 public:
  // Creates the folder, and claims it by saving the config there.
  RunFolder(const TrainingOutputs& outputs, const config::Config& config, std::vector<FigureColumn> columns);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path model_path() const;

  void save_config(const config::Value& config) const;
  void add_metrics(const MetricsRow& row);
  void save_metrics() const;
  // Once the model is saved.
  void mark_finished();

 private:
  std::filesystem::path path_;
  std::vector<FigureColumn> columns_;
  std::string metrics_;
  RunRecord record_;
};

}  // namespace delta::ml
