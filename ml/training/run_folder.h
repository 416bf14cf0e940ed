// The folder in which a run leaves its config, its metrics and its model.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "config/value.h"
#include "ml/training/run_record.h"
#include "ml/training/train.h"

namespace delta::ml {

// A line of metrics.csv.
struct MetricsRow {
  int64_t epoch = 0;  // from 1
  int64_t step = 0;   // steps done
  double seconds = 0;
  double learning_rate = 0;
  double loss = 0;  // the mean since the row before
  std::optional<double> validation_accuracy;
  std::optional<double> validation_mean_iou;
};

// Refuses an occupied or unwritable run folder or model file, and creates nothing.
void check_outputs(const TrainingOutputs& outputs);

class RunFolder {
 public:
  // Creates the folder, and claims it by saving the config there.
  RunFolder(const TrainingOutputs& outputs, const config::Config& config);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path model_path() const;

  void save_config(const config::Value& config) const;
  void add_metrics(const MetricsRow& row);
  void save_metrics() const;
  // Once the model is saved.
  void mark_finished();

 private:
  std::filesystem::path path_;
  std::string metrics_;
  RunRecord record_;
};

}  // namespace delta::ml
