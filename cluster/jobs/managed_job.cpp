#include "cluster/jobs/managed_job.h"

#include <fmt/core.h>

#include "base/files/atomic_file.h"
#include "base/log.h"
#include "base/stand_in.h"
#include "cluster/jobs/job_options.h"
#include "cluster/jobs/serving_exports.h"
#include "cluster/jobs/tuning_metric.h"
#include "formats/model_file.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "runs/config/tracking_options.h"
#include "runs/folder/run_files.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Config;

// TensorFlow's Experiment used this name, and deployment scripts look for it.
constexpr const char* kUsualExportName = "Servo";

std::string export_name(const Config& config) {
  std::string name = config.find(option::kExportName).value_or(kUsualExportName);
  if (!name.empty() && !name.starts_with('.') && name.find('/') == std::string::npos) return name;
  throw config.error(option::kExportName, "job.export_name must be the name of one folder", "use letters and digits");
}

void direct_events(Config& config, const fs::path& folder) {
  if (folder.empty()) return;
  if (config.is_set_by_user(option::kTensorboardFolder) || !config.find(option::kTensorboardEnabled).value_or(true)) {
    log::note("AIP_TENSORBOARD_LOG_DIR is not used, as the config says otherwise [tensorboard]");
    return;
  }
  config.apply(option::kTensorboardFolder.key, folder.string());
}

class Job {
 public:
  Job(const Config& config, const JobEnvironment& environment, std::chrono::steady_clock::time_point start)
      : config_(config), environment_(environment), start_(start), export_name_(export_name(config)) {}

  void check_plan(const std::vector<std::string>& columns) {
    if (columns.empty() && is_tuned()) {
      throw Error("the job is a trial, but there is no validation data to judge it by",
                  "name some with --eval_data_paths, or set train.validation.from_training");
    }
    if (columns.empty() && config_.find(option::kEvaluationDelay)) {
      log::note("job.eval_delay_secs has no effect, since there is no validation data");
    }
    if (!is_tuned() && !config_.find(option::kJobMetric)) return;
    if (!columns.empty()) metric_ = choose_tuning_metric(config_, environment_, columns);
    log::note(is_tuned() ? fmt::format("The tuning service gets {} as '{}' [job.metric]", metric_.column, metric_.tag)
                         : "job.metric has no effect, since no tuning service has set CLOUD_ML_HP_METRIC_FILE");
  }

  // The clock only decides who hears of a validation, and never whether there is one.
  void take(const Evaluated& evaluated) {
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    if (!evaluated.is_final && seconds < config_.find(option::kEvaluationDelay).value_or(0)) return;
    const fs::path model = evaluated.save();
    if (const int64_t keep = config_.find(option::kExportsToKeep).value_or(1); keep > 0) {
      const fs::path place = export_for_serving(model, evaluated.run_folder / kExportsFolder / export_name_, keep);
      (evaluated.is_final ? log::note : log::verbose)("Exported " + place.string());
    }
    if (evaluated.is_final) return;
    report(evaluated.figures, evaluated.step, with_url_for_stand_in(model.string()));
  }

  // Also for a run that had finished before, since the service may not have heard of that.
  void conclude(const TrainingResult& result) {
    const RunRecord& record = result.record;
    if (record.status != RunStatus::finished || !is_tuned()) return;
    const Figures figures = record.validation ? record.validation->figures : Figures();
    if (metric_.column.empty()) {
      std::vector<std::string> columns;
      for (const auto& [column, figure] : figures) columns.push_back(column);
      check_plan(columns);
    }
    if (!figures.contains(metric_.column)) {
      throw Error(fmt::format("{} is not defined for the validation data, so the trial has no result", metric_.column),
                  "choose another figure as job.metric, or other validation data");
    }
    report(figures, record.step, (result.run_folder / kModelFileName).string());
  }

 private:
  bool is_tuned() const { return !environment_.metric_file.empty(); }

  void report(const Figures& figures, int64_t step, const std::string& checkpoint) const {
    if (!is_tuned() || !figures.contains(metric_.column)) return;
    report_to_tuner(environment_, metric_.tag, figures.at(metric_.column), step, checkpoint);
  }

  const Config& config_;
  const JobEnvironment& environment_;
  std::chrono::steady_clock::time_point start_;
  std::string export_name_;
  TuningMetric metric_;
};

}  // namespace

fs::path run_folder_of_job(const JobFolders& folders, const JobEnvironment& environment) {
  const std::string& trial = environment.trial;
  const auto with_trial = [&](const fs::path& folder) { return trial.empty() ? folder : folder / trial; };
  if (!folders.output.empty()) return with_trial(folders.output);
  // The service may have added the trial to this one itself.
  if (!folders.job.empty())
    return (folders.job / "").parent_path().filename() == trial ? folders.job : with_trial(folders.job);
  if (!environment.checkpoint_folder.empty()) return environment.checkpoint_folder;
  return trial.empty() ? fs::path() : with_trial(kRunsFolder);
}

TrainingResult train_as_job(Config config, TrainingRequest request, const JobEnvironment& environment) {
  if (!request.run_folder.empty() && !request.resume) request.resume.emplace();
  if (!environment.model_folder.empty()) {
    if (request.model.empty()) {
      request.model = environment.model_folder / kModelFileName;
      if (!request.resume) {
        log::warning("the job has no run folder, so a restart trains anew, and fails once AIP_MODEL_DIR has the model",
                     "set AIP_CHECKPOINT_DIR, or add --output_dir");
      }
    } else {
      log::note("AIP_MODEL_DIR is not used, as the command names the model");
    }
  }
  if (!environment.metric_file.empty()) {
    check_output(environment.metric_file, true);
    if (!names_data(config, kValidationData)) config.plan(option::kValidateFromTraining, true);
  }
  direct_events(config, environment.tensorboard_folder);
  Job job(config, environment, request.command_start);
  request.on_plan = [&](const std::vector<std::string>& columns) { job.check_plan(columns); };
  request.on_evaluation = [&](const Evaluated& evaluated) { job.take(evaluated); };
  TrainingResult result = train(config, request);
  job.conclude(result);
  return result;
}

}  // namespace delta::ml
