#include "workflows/training/cross_validation.h"

#include <fmt/core.h>

#include "base/files/places.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "cluster/ranks/cluster.h"
#include "ml/planning/plan.h"
#include "runs/folder/run_folder.h"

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

}  // namespace

bool cross_validates(const config::Config& config) {
  return config.find(option::kFolds) && !config.find(option::kFold);
}

TrainingResult cross_validate(const config::Config& config, const TrainingRequest& request) {
  check_folds(config);
  if (!request.model.empty()) {
    throw Error(
        fmt::format("cross-validation gives a model for each fold, so none is saved as '{}'", request.model.string()),
        "leave the name out; the models are in the folds' run folders");
  }
  if (cluster()) throw Error("an MPI job trains one model", "start a job for each fold, with --fold");
  const fs::path folder = folder_of_folds(request);
  const std::string how_to_go_on = "To go on with all folds, repeat the command with --resume " + folder.string();
  std::vector<TrainingResult> results;
  const int64_t folds = config.get(option::kFolds);
  for (int64_t fold = 1; fold <= folds; ++fold) {
    log::note(fmt::format("Fold {} of {} [train.validation.folds]", fold, folds));
    config::Config own = config;
    own.apply(option::kFold.key, fold);
    TrainingRequest part = request;
    part.run_folder = folder / fmt::format("fold-{}", fold);
    if (part.resume) part.resume->from.clear();
    part.restart_folder = folder;
    try {
      results.push_back(train(std::move(own), part));
    } catch (const Interrupted&) {
      log::show(how_to_go_on);
      throw;
    }
    if (results.back().record.status == RunStatus::finished) continue;
    log::show(how_to_go_on);
    break;
  }
  return {.run_folder = folder, .record = results.back().record, .folds = results};
}

}  // namespace delta::ml
