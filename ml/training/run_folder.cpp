#include "ml/training/run_folder.h"

#include <fmt/core.h>

#include <array>
#include <ctime>

#include "base/atomic_file.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/includes.h"
#include "config/yaml.h"
#include "imagery/files.h"
#include "ml/model/model.h"
#include "ml/options/options.h"
#include "ml/runs/run_files.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

std::string time_stamp() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
  return text.data();
}

void check_vacant(const fs::path& folder) {
  std::error_code unreachable;
  if (fs::exists(folder, unreachable) &&
      !(fs::is_directory(folder, unreachable) && fs::is_empty(folder, unreachable))) {
    throw Error(fmt::format("the run folder '{}' is occupied", folder.string()),
                "name a new or empty folder with --output-dir");
  }
}

// Runs that start within one second get a serial number.
fs::path create_named_by_time(const std::vector<fs::path>& configs) {
  const std::string stem = fmt::format("{}-{}", configs.empty() ? "run" : configs.back().stem().string(), time_stamp());
  for (int serial = 1;; ++serial) {
    fs::path folder = fs::path(kRunsFolder) / (serial == 1 ? stem : fmt::format("{}-{}", stem, serial));
    if (fs::create_directories(folder)) return folder;
  }
}

bool is_saved_model(const fs::path& path) {
  std::error_code unreachable;
  return fs::is_regular_file(path / "saved_model.pb", unreachable);
}

fs::path backup_of(const fs::path& path) { return path.string() + ".bak"; }

void check_model_output(const TrainingOutputs& outputs) {
  const std::string extension = lower_case(outputs.model.extension().string());
  if (extension == ".onnx" || extension == ".keras") {
    throw Error(fmt::format("cannot write '{}': models are saved in the .delta or .h5 format", outputs.model.string()),
                "end the name in .delta or .h5");
  }
  if (imagery::has_raster_extension(outputs.model) || extension == ".yaml" || extension == ".yml") {
    throw Error(fmt::format("'{}' is the name of an image or a config, and not of a model", outputs.model.string()),
                "end the name in .delta");
  }
  // NASA DELTA's own models are folders, and its users write over them.
  if (!outputs.replaces_model || !is_saved_model(outputs.model))
    check_output(outputs.model, outputs.overwrite || outputs.replaces_model);
  std::error_code unreachable;
  if (outputs.replaces_model && fs::exists(outputs.model, unreachable) && !is_saved_model(backup_of(outputs.model))) {
    check_output(backup_of(outputs.model), true);
  }
  if (outputs.run_folder.empty()) return;
  const auto in_full = [](const fs::path& path) { return identity_of(path) / ""; };
  for (const char* own : {"", kRunConfigName, kMetricsFileName, kRunRecordName}) {
    if (in_full(outputs.run_folder / own) != in_full(outputs.model)) continue;
    throw Error(fmt::format("the run itself needs '{}'", outputs.model.string()), "give the model another name");
  }
}

}  // namespace

void check_outputs(const TrainingOutputs& outputs) {
  if (!outputs.model.empty()) check_model_output(outputs);
  if (!outputs.run_folder.empty()) check_vacant(outputs.run_folder);
  check_output((outputs.run_folder.empty() ? fs::path(kRunsFolder) : outputs.run_folder) / kRunConfigName, true);
}

void keep_backup(const fs::path& path) {
  if (!fs::exists(path)) return;
  const fs::path backup = backup_of(path);
  if (is_saved_model(backup)) fs::remove_all(backup);
  if (fs::is_directory(path)) {
    fs::remove(backup);
    fs::rename(path, backup);
  } else {
    // A copy, so that the name holds a whole model at all times.
    AtomicFile copy(backup);
    fs::copy_file(path, copy.temporary_path(), fs::copy_options::overwrite_existing);
    copy.commit();
  }
  log::note(fmt::format("The model that was in {} is now in {}", path.string(), backup.string()));
}

RunFolder::RunFolder(const TrainingOutputs& outputs, const config::Config& config, std::vector<FigureColumn> columns)
    : path_(outputs.run_folder.empty() ? create_named_by_time(outputs.configs) : outputs.run_folder),
      columns_(std::move(columns)),
      metrics_("epoch,step,seconds,learning_rate"),
      record_{.configs = outputs.configs, .settings = config.value(config::kSettings), .started = time_now()} {
  for (const FigureColumn& column : columns_) metrics_ += "," + csv_cell(column.name);
  metrics_ += "\n";
  check_vacant(path_);
  save_config(resolved_config(config));
  save_record(record_, path_);
}

void RunFolder::mark_finished() {
  record_.finished = time_now();
  save_record(record_, path_);
}

fs::path RunFolder::model_path() const { return path_ / kModelFileName; }

void RunFolder::save_config(const config::Value& config) const {
  write_file(path_ / kRunConfigName, "# 'delta train' with this file repeats the run.\n" + config::to_yaml(config));
}

void RunFolder::add_metrics(const MetricsRow& row) {
  metrics_ += fmt::format("{},{},{:.2f},{:.6g}", row.epoch, row.step, row.seconds, row.learning_rate);
  for (const FigureColumn& column : columns_) {
    metrics_ += row.figures.contains(column.name) ? fmt::format(",{:.7g}", row.figures.at(column.name)) : ",";
  }
  metrics_ += "\n";
}

void RunFolder::save_metrics() const { write_file(path_ / kMetricsFileName, metrics_); }

}  // namespace delta::ml
