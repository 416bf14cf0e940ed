#include "workflows/training/managed_job.h"

#include <fmt/core.h>

#include "base/collect.h"
#include "base/files/atomic_file.h"
#include "base/launcher.h"
#include "base/log.h"
#include "base/stand_in.h"
#include "cluster/jobs/job_options.h"
#include "cluster/jobs/serving_exports.h"
#include "formats/model_file.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "runs/config/tracking_options.h"
#include "workflows/training/cross_validation.h"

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

// Empty if nothing names one and there is no trial.
fs::path run_folder_of_job(const TrainingRequest& request, const JobEnvironment& environment) {
  const std::string& trial = environment.trial;
  const auto with_trial = [&](const fs::path& folder) { return trial.empty() ? folder : folder / trial; };
  if (!request.run_folder.empty()) return with_trial(request.run_folder);
  // The service may have added the trial to this one itself.
  if (!request.job_folder.empty())
    return (request.job_folder / "").parent_path().filename() == trial ? request.job_folder
                                                                       : with_trial(request.job_folder);
  if (!environment.checkpoint_folder.empty()) return environment.checkpoint_folder;
  return trial.empty() ? fs::path() : with_trial(kRunsFolder);
}

void direct_model(TrainingRequest& request, const fs::path& folder) {
  if (folder.empty()) return;
  if (!request.model.empty()) return log::note("AIP_MODEL_DIR is not used, as the command names the model");
  request.model = folder / kModelFileName;
  if (request.resume) return;
  log::warning("the job has no run folder, so a restart trains anew, and fails once AIP_MODEL_DIR has the model",
               "set AIP_CHECKPOINT_DIR, or add --output_dir");
}

void export_model(const Run& run, const fs::path& model, void (*say)(std::string_view)) {
  const ManagedJob& job = *run.services.job;
  const int64_t keep = job.config.find(option::kExportsToKeep).value_or(1);
  if (keep > 0)
    say("Exported " + export_for_serving(model, run.folder.path / kExportsFolder / job.export_name, keep).string());
}

void report_metric(const ManagedJob& job, const Figures& figures, int64_t step, const std::string& model) {
  if (!job.is_tuned() || !figures.contains(job.metric.column)) return;
  report_to_tuner(job.environment, job.metric.tag, figures.at(job.metric.column), step, model);
}

}  // namespace

std::unique_ptr<ManagedJob> set_up_job(Config& config, TrainingRequest& request) {
  const JobEnvironment environment = read_job_environment();
  if (!request.is_job && !environment.is_of_job() && !describes_job(config)) return nullptr;
  if (cross_validates(config))
    throw UsageError("a managed job trains one model", "start a job for each fold, with --fold");
  refuse_tasks_without_mpi(environment, launcher_size());
  request.run_folder = run_folder_of_job(request, environment);
  if (!request.run_folder.empty()) {
    log::note(fmt::format("The job's run folder is {} [--output_dir]", request.run_folder.string()));
    request.restart_folder = "";
    if (!request.resume) request.resume.emplace();
  }
  direct_model(request, environment.model_folder);
  if (!environment.metric_file.empty()) {
    check_output(environment.metric_file, true);
    if (!names_data(config, kValidationData)) config.plan(option::kValidateFromTraining, true);
  }
  direct_events(config, environment.tensorboard_folder);
  return std::make_unique<ManagedJob>(ManagedJob{config, environment, export_name(config)});
}

void choose_job_metric(ManagedJob& job, const std::vector<std::string>& columns) {
  if (columns.empty() && job.is_tuned()) {
    throw Error("the job is a trial, but there is no validation data to judge it by",
                "name some with --eval_data_paths, or set train.validation.from_training");
  }
  if (columns.empty() && job.config.find(option::kEvaluationDelay))
    log::note("job.eval_delay_secs has no effect, since there is no validation data");
  if (!job.is_tuned() && !job.config.find(option::kJobMetric)) return;
  if (!columns.empty()) job.metric = choose_tuning_metric(job.config, job.environment, columns);
  log::note(job.is_tuned()
                ? fmt::format("The tuning service gets {} as '{}' [job.metric]", job.metric.column, job.metric.tag)
                : "job.metric has no effect, since no tuning service has set CLOUD_ML_HP_METRIC_FILE");
}

void JobObserver::after_step() {
  const ManagedJob& job = *run_.services.job;
  const LoopState& state = run_.trainer.state;
  if (run_.trainer.is_finished() || !state.has_row_for_step() ||
      !state.metrics.rows.back().figures.contains("val_loss"))
    return;
  // The clock only decides who hears of a validation, and never whether there is one.
  const double delay = job.config.find(option::kEvaluationDelay).value_or(0);
  if (Trainer::Clock::now() < run_.request.command_start + clock_duration(delay)) return;
  run_.save_now();
  const fs::path checkpoint = checkpoint_path(run_.folder.path, state.step);
  export_model(run_, checkpoint, log::verbose);
  report_metric(job, for_comparison(state.metrics.rows.back().figures), state.step, with_url_for_stand_in(checkpoint));
}

void JobObserver::on_model_saved() { export_model(run_, run_.folder.path / kModelFileName, log::note); }

void conclude_job(ManagedJob& job, const TrainingResult& result) {
  const RunRecord& record = result.record;
  if (record.status != RunStatus::finished || !job.is_tuned()) return;
  const Figures figures = record.validation ? for_comparison(record.validation->figures) : Figures();
  if (job.metric.column.empty()) choose_job_metric(job, collect(figures, &Figures::value_type::first));
  if (!figures.contains(job.metric.column)) {
    throw Error(fmt::format("{} is not defined for the validation data, so the trial has no result", job.metric.column),
                "choose another figure as job.metric, or other validation data");
  }
  report_metric(job, figures, record.step, result.run_folder / kModelFileName);
}

}  // namespace delta::ml
