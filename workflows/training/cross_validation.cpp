#include "workflows/training/cross_validation.h"

#include <fmt/core.h>

#include <cmath>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "cluster/ranks/cluster.h"
#include "ml/planning/plan.h"
#include "runs/folder/run_folder.h"
#include "runs/folder/stored_run.h"
#include "workflows/training/model_copy.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

fs::path folder_of_folds(const TrainingRequest& request) {
  if (!request.resume) {
    check_new_folder(request.run_folder);
    return request.run_folder.empty() ? folder_named_by_time(request.configs) : request.run_folder;
  }
  const fs::path& from = request.resume->from;
  fs::path folder = from.empty() ? request.run_folder : from;
  if (folder.empty() || (!request.run_folder.empty() && folder != request.run_folder)) {
    throw Error("a cross-validation is resumed in its own folder",
                "name that once, after --resume or with --output-dir");
  }
  if (is_file(folder) || read_record(folder)) {
    throw Error(fmt::format("'{}' is one run, and not a cross-validation", folder.string()),
                "name the folder that holds fold-1 and the others");
  }
  return folder;
}

constexpr const char* kFinalRunName = "all";

fs::path folder_of_fold(const fs::path& folder, int64_t fold) { return folder / fmt::format("fold-{}", fold); }

// Before hours go into the folds.
void check_final_run(const config::Config& config, const TrainingRequest& request, const fs::path& folder) {
  if (reads_validation(read_callbacks(config.value(option::kCallbacks)))) {
    throw config.error(option::kCallbacks,
                       "a callback reads validation scores, and a model that is trained on all labels has none",
                       "remove the callback, or leave the model's name out");
  }
  if (config.find(option::kStepsPerEpoch) == 0)
    throw config.error(option::kStepsPerEpoch, "train.steps is 0, so no model is trained",
                       "leave the model's name out");
  check_model_copy(request, {.path = folder / kFinalRunName, .record = read_record(folder / kFinalRunName)});
}

// Folds that have yet to begin must be dealt as the first was, or some labels would be scored twice and others never.
std::string method_of_folds(const config::Config& config, const fs::path& folder) {
  const fs::path first = folder_of_fold(folder, 1);
  return read_record(first) ? split_method_of(first) : config.get(option::kSplitMethod);
}

// A model of the same recipe and a little more data is about as overconfident as the folds' are. A fold that was not
// calibrated counts as 1, since leaving it out would favour those that made many mistakes.
std::optional<double> mean_temperature(const std::vector<TrainingResult>& folds) {
  double logs = 0;
  for (const TrainingResult& fold : folds) logs += std::log(fold.record.temperature.value_or(1));
  if (logs == 0) return std::nullopt;
  return std::round(100 * std::exp(logs / static_cast<double>(folds.size()))) / 100;
}

config::Config config_for_all_labels(config::Config config, const std::vector<TrainingResult>& folds) {
  config.replace(option::kFolds, {});
  config.replace(option::kCalibrate, {});
  if (config.get(option::kKeep) == Keep::best) config.replace(option::kKeep, {});
  config.apply(option::kValidateFromTraining.key, false);
  const std::optional<double> temperature = mean_temperature(folds);
  if (temperature) config.apply(option::kTemperature.key, *temperature);
  log::note(temperature ? fmt::format("Training on all labels, with the folds' mean temperature of {:.2f} "
                                      "[train.temperature]",
                                      *temperature)
                        : "Training on all labels");
  return config;
}

TrainingResult train_part(config::Config config, TrainingRequest request, const fs::path& run_folder) {
  const fs::path folder = run_folder.parent_path();
  const std::string how_to_go_on = "To go on with all folds, repeat the command with --resume " + folder.string();
  request.run_folder = run_folder;
  if (request.resume) request.resume->from.clear();
  request.restart_folder = folder;
  try {
    TrainingResult result = train(std::move(config), std::move(request));
    if (result.record.status != RunStatus::finished) log::show(how_to_go_on);
    return result;
  } catch (const Interrupted&) {
    log::show(how_to_go_on);
    throw;
  }
}

}  // namespace

std::string split_method_of(const fs::path& run) {
  const config::Value method = read_run(run).config.at("train").at("validation").at("method");
  return method.is_null() ? "shuffled" : method.text();
}

bool cross_validates(const config::Config& config) {
  return config.find(option::kFolds) && !config.find(option::kFold);
}

TrainingResult cross_validate(const config::Config& config, const TrainingRequest& request) {
  check_folds(config);
  if (cluster()) throw Error("an MPI job trains one model", "start a job for each fold, with --fold");
  TrainingResult result{.run_folder = folder_of_folds(request)};
  const fs::path& folder = result.run_folder;
  if (!request.model.empty()) check_final_run(config, request, folder);
  const std::string method = method_of_folds(config, folder);
  TrainingRequest of_fold = request;
  of_fold.model.clear();
  of_fold.replaces_model = false;
  const int64_t folds = config.get(option::kFolds);
  for (int64_t fold = 1; fold <= folds; ++fold) {
    log::note(fmt::format("Fold {} of {} [train.validation.folds]", fold, folds));
    const fs::path run = folder_of_fold(folder, fold);
    config::Config own = config;
    own.apply(option::kFold.key, fold);
    if (list_checkpoints(run).empty()) own.apply(option::kSplitMethod.key, method);
    result.record = result.folds.emplace_back(train_part(std::move(own), of_fold, run)).record;
    if (fold == 1 && is_file(run / kSplitLayersName))
      write_file(folder / kSplitLayersName, read_file(run / kSplitLayersName));
    if (result.record.status != RunStatus::finished) return result;
  }
  if (request.model.empty()) return result;
  result.final_run = folder / kFinalRunName;
  TrainingResult last = train_part(config_for_all_labels(config, result.folds), request, result.final_run);
  result.record = std::move(last.record);
  if (result.record.status == RunStatus::finished) result.model = last.model;
  return result;
}

}  // namespace delta::ml
