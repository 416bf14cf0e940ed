#include "subcommands/managed_job.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/launcher.h"
#include "base/log.h"
#include "cluster/jobs/job_options.h"
#include "cluster/jobs/managed_job.h"
#include "cluster/jobs/serving_exports.h"

namespace delta::cli {
namespace {

ml::JobFolders folders_of(const Invocation& invocation) {
  if (invocation.has("--output_dir") && invocation.has("--output-dir")) {
    throw UsageError("--output_dir and --output-dir both name the run folder", "give one of them");
  }
  return {invocation.text("--output_dir").value_or(invocation.text("--output-dir").value_or("")),
          invocation.text("--job-dir").value_or("")};
}

}  // namespace

std::vector<Flag> job_flags() {
  const auto images = [](const char* name, const char* help, const ml::DataSections& sections) {
    return Flag{name, "PATH", help, "", config::dotted(sections.images, "files"), true};
  };
  return {images("--train_data_paths", "For managed jobs: the training images. Repeats.", ml::kTrainingData),
          images("--eval_data_paths", "The validation images. Repeats.", ml::kValidationData),
          {"--output_dir", "DIR", "A job's run folder, to which the trial is added. A run that is there goes on."},
          {"--job-dir", "DIR", "The same, if there is no --output_dir."},
          flag_of(ml::option::kEvaluationDelay, "N"),
          flag_of(ml::option::kLeastValidationSteps, "N"),
          flag_of(ml::option::kExportsToKeep, "N")};
}

bool is_managed_job(const Invocation& invocation, const config::Config& config) {
  return std::ranges::any_of(job_flags(), [&](const Flag& flag) { return invocation.has(flag.name); }) ||
         ml::read_job_environment().is_of_job() || ml::describes_job(config);
}

bool resumes_as_job(const Invocation& invocation, const config::Config& config) {
  return is_managed_job(invocation, config) &&
         !run_folder_of_job(folders_of(invocation), ml::read_job_environment()).empty();
}

ml::TrainingResult train_perhaps_as_job(const Invocation& invocation, config::Config config,
                                        ml::TrainingRequest request) {
  const ml::JobEnvironment environment = ml::read_job_environment();
  refuse_tasks_without_mpi(environment, launcher_size());
  if (!is_managed_job(invocation, config)) {
    ml::TrainingResult result = ml::train(std::move(config), request);
    if (request.resume) ml::warn_of_stale_exports(result.run_folder);
    return result;
  }

  request.run_folder = run_folder_of_job(folders_of(invocation), environment);
  if (!request.run_folder.empty()) {
    log::note(fmt::format("The job's run folder is {} [--output_dir]", request.run_folder.string()));
    // --monitor need add nothing, as the same command finds the run again.
    request.on_run_folder = {};
    if (invocation.has("--allow-changes") && !request.resume) request.resume = {.allow_changes = true};
  }
  return train_as_job(std::move(config), std::move(request), environment);
}

}  // namespace delta::cli
