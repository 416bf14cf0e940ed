// delta train: trains a model on labelled images, or an autoencoder on any.
#include "workflows/training/train.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "base/files/places.h"
#include "base/monitor.h"
#include "base/wording.h"
#include "cluster/jobs/job_options.h"
#include "formats/native/delta_file.h"
#include "imagery/gdal/locations.h"
#include "ml/metrics/score_report.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "runs/config/checkpoint_options.h"
#include "runs/report/run_wording.h"
#include "subcommands/commands.h"
#include "workflows/inspection/info.h"
#include "workflows/training/cross_validation.h"
#include "workflows/training/fold_summary.h"

namespace delta::cli {
namespace {

constexpr const char* kUsage =
    "[CONFIG...] [--image PATH --label PATH] [--autoencoder] [--resume [FROM]] [-o MODEL | MODEL]";
// What --resume is given when no word follows it. No file has this name.
constexpr const char* kNewestRun = "/";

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

// The word is written over, so one that was meant as a config or as data must not pass.
std::filesystem::path model_to_replace(const Invocation& invocation) {
  const std::filesystem::path path = invocation.operands[0];
  const std::string extension = lower_case(path.extension().string());
  // As in --step 5, for --steps.
  const bool is_number = path.native().find_first_not_of("0123456789") == std::string::npos;
  if (is_number || extension.starts_with(".y") || imagery::names_data_file(path) || invocation.has("--output")) {
    throw UsageError(
        fmt::format("'delta train' did not expect '{}'", path.string()),
        fmt::format("a config's name ends in .yaml, and a glob needs quotes; usage: delta train {}", kUsage));
  }
  return path.has_filename() ? path : path.parent_path();
}

// A name that does not exist is a model's only by its ending: a requeued job names its run folder before it exists.
bool names_model(const std::filesystem::path& path) {
  if (is_folder(path)) return is_file(path / "saved_model.pb");
  if (path_exists(path)) return !ml::has_attachments(path);
  static const std::set<std::string> endings = {".delta", ".h5", ".hdf5", ".savedmodel", ".keras", ".onnx"};
  return endings.contains(lower_case(path.extension().string()));
}

// --resume may be given twice: with a model to start from, and alone to continue the run once it exists.
std::optional<ml::ResumeRequest> take_resume_flags(Invocation& invocation) {
  std::optional<ml::ResumeRequest> resume;
  for (const std::string& word :
       invocation.has("--resume") ? invocation.flags.at("--resume") : std::vector<std::string>()) {
    if (word == kNewestRun || !names_model(word)) {
      if (!resume) resume.emplace();
      if (word != kNewestRun) resume->from = word;
    } else if (invocation.has("--init")) {
      throw UsageError("--resume and --init each name the model to start from", "give one of them");
    } else {
      invocation.layers.overrides.push_back(
          {ml::option::kResumeModel.key, config::Value(word).locate(config::Location::named("--resume"))});
    }
  }
  return resume;
}

void print_scores(const char* title, const std::optional<ml::Scoring>& scoring, const ml::RunRecord& record) {
  if (!scoring) return;
  if (record.task()->has_classes) {
    print(
        fmt::format("{} scores:\n{}\n", title, ml::score_table(scoring->confusion, record.classes, scoring->evidence)));
  } else if (record.task()->uses_labels) {
    std::vector<std::string> figures;
    for (const auto& [name, figure] : ml::figures_of(*scoring)) figures.push_back(fmt::format("{} {}", name, figure));
    print(fmt::format("{} scores: {}, over {}\n{}", title, join(figures),
                      count_of(scoring->confusion.at(0, 0), "pixel"), ml::error_interval_line(scoring->evidence)));
  } else if (scoring->figures.contains("val_loss")) {
    print(fmt::format("{} loss: {:.5g}\n", title, scoring->figures.at("val_loss")));
  }
}

config::Value fields_of(const ml::TrainingResult& result) { return ml::report_fields(ml::read_run(result.run_folder)); }

void print_folds(const Invocation& invocation, const ml::TrainingResult& result) {
  const std::vector<ml::TrainingResult>& folds = result.folds;
  if (invocation.has("--json")) {
    config::Value fields = ml::cross_validation_fields(folds);
    fields["folds"] = config::Value::list();
    for (const ml::TrainingResult& fold : folds) fields["folds"].items().push_back(fields_of(fold));
    fields["status"] = to_string(result.record.status);
    fields["final"] = result.final_run.empty() ? config::Value() : ml::report_fields(ml::read_run(result.final_run));
    fields["output"] = config::or_null(result.model.string());
    return print_json(fields);
  }
  if (folds.back().record.status == ml::RunStatus::finished) print(ml::summarise_folds(folds) + "\n");
  if (!result.model.empty()) {
    print_scores("Test", result.record.test, result.record);
    return print(fmt::format("Model: {}\n", result.model.string()));
  }
  for (const ml::TrainingResult& fold : folds) print(fmt::format("Model: {}\n", fold.model.string()));
}

void run(Invocation invocation) {
  const bool replaces_model = !invocation.operands.empty();
  const ml::TrainingRequest request{
      .run_folder = invocation.text("--output_dir").value_or(invocation.text("--output-dir").value_or("")),
      .configs = invocation.layers.files,
      .model = replaces_model ? model_to_replace(invocation)
                              : std::filesystem::path(invocation.text("--output").value_or("")),
      .overwrite = invocation.overwrite(),
      .replaces_model = replaces_model,
      .resume = take_resume_flags(invocation),
      .allow_changes = invocation.has("--allow-changes"),
      .is_job = std::ranges::any_of(job_flags(), [&](const Flag& flag) { return invocation.has(flag.name); }),
      .job_folder = invocation.text("--job-dir").value_or(""),
      .command_start = monitor::command_start(),
      // A child that is started again has the time before in its checkpoint.
      .run_start = monitor::is_child() ? std::chrono::steady_clock::now() : monitor::command_start()};
  config::Config config = invocation.load_training_config();
  if (invocation.has("--output_dir") && invocation.has("--output-dir"))
    throw UsageError("--output_dir and --output-dir both name the run folder", "give one of them");
  const ml::TrainingResult result = ml::train(std::move(config), request);
  if (!result.folds.empty()) return print_folds(invocation, result);
  if (invocation.has("--json")) {
    config::Value fields = fields_of(result);
    fields["output"] = result.model == request.model ? config::Value(result.model.string()) : config::Value();
    return print_json(fields);
  }

  if (result.record.status == ml::RunStatus::finished) {
    print_scores("Validation", result.record.validation, result.record);
    print_scores("Test", result.record.test, result.record);
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - request.command_start;
  print(fmt::format("Elapsed time = {:.2f}\n", elapsed.count()));
  print(fmt::format("Run:   {}\nModel: {}\n", result.run_folder.string(), result.model.string()));
}

}  // namespace

Command train_command() {
  const std::vector<Flag> flags = {
      {"--output", "MODEL", "Saves the model here as well as in the run folder; as HDF5 if it ends in .h5.", "-o"},
      {"--output-dir", "DIR", "The run folder; runs/<config>-<time> by default."},
      flag_of(ml::option::kAutoencoder, ""),
      {.name = "--resume",
       .value_name = "[FROM]",
       .help =
           "Continues a run exactly: FROM, that in --output-dir, or this config's newest. A model starts a new one.",
       .implied_value = kNewestRun},
      {.name = "--allow-changes", .help = "Continues although the config or the data has changed."},
      flag_of(ml::option::kInit, "MODEL"),
      params_from_flag(),
      flag_of(ml::option::kEpochs, "N"),
      flag_of(ml::option::kStepsPerEpoch, "N"),
      flag_of(ml::option::kTimeLimit, "TIME"),
      flag_of(ml::option::kStopAfter, "TIME"),
      flag_of(ml::option::kBatchSize, "N"),
      flag_of(ml::option::kSeed, "N"),
      flag_of(ml::option::kFolds, "N"),
      flag_of(ml::option::kFold, "I"),
      flag_of(ml::option::kDisableMixedPrecision, ""),
      json_flag()};
  return {.name = "train",
          .summary = "Trains a model on labelled images, or an autoencoder on any.",
          .usage = kUsage,
          .flags = flags + data_flags(ml::kTrainingData) + job_flags() + debug_flags(),
          .most_operands = 1,
          .takes_nasa_flags = true,
          .run = run};
}

}  // namespace delta::cli
