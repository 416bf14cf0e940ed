#include "workflows/preparation/preparation.h"

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/system/machine.h"
#include "ml/options/general_options.h"
#include "ml/planning/step_memory.h"
#include "ml/survey/seen_imagery.h"
#include "nasa/nasa_training.h"
#include "workflows/preparation/earlier_ground.h"
#include "workflows/preparation/starting_model.h"
#include "workflows/preparation/surveying.h"

namespace delta::ml {
namespace {

using config::Config;

PlanRequest load_request(const Config& config, const Continuation* continuation) {
  using Kind = StartingPoint::Kind;
  StartingPoint start =
      continuation == nullptr
          ? load_starting_point(config)
          : StartingPoint{
                continuation->has_other_layers ? Kind::checkpoint_weights : Kind::checkpoint, {}, continuation->model};
  if (start.is_checkpoint() || !start.gives_network())
    return {config, nasa_defaults(), network_source(config), std::move(start)};
  // A network that a model replaces is not read, since its file may be gone. It only decides whether there is a recipe.
  const bool is_built_in = !config.find(option::kNetworkLayers) && !config.find(option::kNetworkFile) &&
                           config.find(option::kNetworkName).value_or("").find('.') == std::string::npos;
  return {config, nasa_defaults(), {.built_in = is_built_in}, std::move(start)};
}

// Gives the files that the network's layers load, as they come to be loaded.
std::shared_ptr<const std::set<std::filesystem::path>> watch_reused_files(NetworkSource& network) {
  const auto files = std::make_shared<std::set<std::filesystem::path>>();
  network.load_model = [files, load = network.load_model](const std::filesystem::path& file) {
    files->insert(file);
    return load(file);
  };
  return files;
}

Machine machine_of(const Config& config, Engine& engine) {
  return {.members = engine.team() != nullptr ? engine.team()->size() : 1,
          .threads = thread_count(config),
          .has_gpu = engine.backends().size() > 1,
          .largest_batch = [&engine](const StepRecipe& recipe, const Shape& images) {
            // Half is left for the image cache, for validation and for other programs.
            return largest_batch(engine, recipe, images, std::min(available_memory() / 2, memory_for_steps()));
          }};
}

// A network that has only learnt to copy some imagery knows nothing of its classes.
EarlierTraining earlier_training(const StartingPoint& start, const Task& task) {
  if (start.is_checkpoint()) return EarlierTraining::same_run;
  const bool carries_over =
      start.model && !start.model->is_foreign && start.model->output.task->uses_labels == task.uses_labels;
  return carries_over ? EarlierTraining::other_run : EarlierTraining::none;
}

void log_remarks(Plan& plan) {
  for (const auto& [message, hint] : std::exchange(plan.remarks, {}))
    hint.empty() ? log::note(message) : log::warning(message, hint);
}

SurveySettings plan_reading(Preparation& prepared, const PlanRequest& request, bool surveys_all_ground) {
  advance(prepared, Stage::recipe, request);
  const Config for_reading = advance(prepared, Stage::reading, request);
  return survey_settings(for_reading, request.start, prepared.plan, surveys_all_ground);
}

Survey survey_for(const PlanRequest& request, const SurveySettings& settings, const Model* namesake,
                  SpotChecks wanted) {
  if (namesake == nullptr) return survey_training(settings, request.start, wanted);
  return survey_training(settings, {StartingPoint::Kind::fine_tuning, {}, *namesake}, wanted);
}

}  // namespace

Config advance(Preparation& prepared, Stage stage, const PlanRequest& request, const Machine& machine) {
  try {
    extend_plan(prepared.plan, stage, request, prepared.data, machine);
  } catch (const Error&) {
    // They may explain the error.
    log_remarks(prepared.plan);
    throw;
  }
  log_remarks(prepared.plan);
  Config planned = request.config;
  write_plan(prepared.plan.decisions, planned);
  return planned;
}

Preparation prepare_training(Config& config, Engine& engine, const Continuation* continuation, Effort effort,
                             const Model* namesake) {
  PlanRequest request = load_request(config, continuation);
  request.effort = effort;
  const auto reused = watch_reused_files(request.network);
  const Machine machine = machine_of(config, engine);
  Preparation prepared;
  auto& [survey, plan] = prepared;

  const SurveySettings settings =
      plan_reading(prepared, request, continuation != nullptr && continuation->surveys_all_ground);
  survey = survey_for(request, settings, namesake, plan.spot_checks);
  adapt_bands(config, std::ssize(survey.training.inputs.bands), request.start);

  advance(prepared, Stage::sizing, request, machine);
  if (plan.preprocessing) set_preprocessing(*plan.preprocessing, survey.training.inputs);
  survey.training.inputs.seen =
      describe_imagery(survey.training, earlier_training(request.start, *survey.training.task));
  advance(prepared, Stage::network, request);
  if (continuation != nullptr) plan.source.name = continuation->network_name;
  give_first_weights(request.start, survey.training, plan);

  const Config for_splitting = advance(prepared, Stage::split, request);
  survey.earlier_ground =
      continuation != nullptr ? continuation->earlier_ground : ground_of_first_weights(request.start, *reused);
  complete_survey(survey, settings, plan, for_splitting);
  if (const auto batch = config.find(option::kBatchSize)) warn_of_idle_members(engine, *batch);
  config = advance(prepared, Stage::schedule, request, machine);
  fit_callbacks(plan.callbacks, figure_columns(plan.recipe), survey.validation.has_value());
  return prepared;
}

Dataset survey_without_plan(const Config& config, const Model* namesake) {
  const PlanRequest request = load_request(config, nullptr);
  Preparation prepared;
  return survey_for(request, plan_reading(prepared, request, false), namesake, {}).training;
}

std::vector<DataSummary> summarise(const Datasets& data) {
  std::vector<DataSummary> all;
  const auto add = [&](const char* purpose, const Dataset& set) {
    all.push_back({purpose, std::ssize(set.scenes), set.labelled_pixels(), combined(fingerprints_of(set))});
  };
  add("training", data.training);
  if (data.validation) add("validation", *data.validation);
  if (data.test) add("test", *data.test);
  return all;
}

DataFingerprints fingerprints_of(const Datasets& data) {
  DataFingerprints all = {{"training", fingerprints_of(data.training)}};
  if (data.validation) all["validation"] = fingerprints_of(*data.validation);
  if (data.test) all["test"] = fingerprints_of(*data.test);
  return all;
}

}  // namespace delta::ml
