#include "workflows/training/local_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/version.h"
#include "base/wording.h"
#include "cluster/ranks/followers.h"
#include "cluster/shards/rank_share.h"
#include "config/layers/includes.h"
#include "config/secrets.h"
#include "config/yaml.h"
#include "imagery/gdal/input_changes.h"
#include "ml/planning/step_memory.h"
#include "nasa/load_model.h"
#include "runs/config/checkpoint_options.h"
#include "runs/config/options.h"
#include "runs/folder/run_search.h"
#include "runs/tracking/tracking.h"
#include "workflows/training/managed_job.h"
#include "workflows/training/model_copy.h"
#include "workflows/training/resumption.h"

namespace delta::ml {
namespace {

using config::Config;

// A requeued job repeats its command, so this is no error.
TrainingResult leave_finished(const Config& config, const TrainingRequest& request, RunFolder& folder,
                              RunMirror* mirror, const char* remark) {
  RunRecord& record = folder.record.value();
  log::note(fmt::format("The run {} has finished, after {}; {}", folder.path.string(), count_of(record.step, "step"),
                        remark));
  if (!request.model.empty() && !is_own_copy(request.model, folder))
    copy_model(load_model(folder.path), request, folder, mirror);
  // The job may have been killed as it wrote its last files, or before its trackers heard of the end.
  remove_unfinished_run_files(folder.path);
  Tracking(config, folder.path).close();
  return {folder.path, request.model.empty() ? folder.path / kModelFileName : request.model, record};
}

// A network that has no weights at all is only scored, as one is with --steps 0.
void check_something_learns(const Network& network, const Preparation& prepared) {
  const std::vector<WeightDeclaration> weights =
      measure_network(network, std::ssize(prepared.data.training.inputs.bands), prepared.plan.images.extent()).weights;
  if (weights.empty() || prepared.plan.total_steps == 0 || std::ranges::any_of(weights, &WeightDeclaration::trainable))
    return;
  throw Error("all of the network's weights are frozen, so it would learn nothing",
              "release a layer with the callback SetTrainable, or only score it with --steps 0");
}

// Refuses what would only fail after the data has been read.
void check_config(const Config& config) {
  std::vector<std::string> keys = config::keys_with_hidden_secrets(config);
  std::erase_if(keys, is_incidental);
  if (!keys.empty()) {
    throw Error(
        fmt::format("a run stores no signed URL's query and no password, so these must be given again: {}", join(keys)),
        "name the config that the run started from, or repeat its --image, --label or --set; a newly signed URL will "
        "do");
  }
  check_tracking(config);
  if (is_utf8(config::to_yaml(config.resolved()))) return;
  throw Error("a path or a name in the config is not UTF-8 text, so the run could not be read again",
              "rename the folder or file, or reach it through a link with a plain name");
}

Preparation prepare_with_ground(Config& config, Engine& engine, const Continuation* continuation) {
  Preparation prepared = prepare_training(config, engine, continuation);
  prepared.data.trained_ground = ground_of(prepared.data.training);
  prepared.data.trained_ground.add(prepared.data.earlier_ground);
  return prepared;
}

Preparation prepare_to_go_on(Config& config, Engine& engine, const Resumption& found, bool allows_changes) {
  const Checkpoint& last = found.checkpoint.value();
  Continuation continuation{last.model, last.terms.network_name, found.changes->changes_network(),
                            cover_all_ground(last.terms.data), last.terms.earlier_ground};
  const TrainedGround& so_far = last.model.trained_ground;
  // A checkpoint of format 1 does not say that nothing came before it.
  const bool took_weights = found.folder.record && !found.folder.record->first_weights.empty();
  if (so_far == TrainedGround())
    continuation.earlier_ground.is_complete = first_model_of(config).empty() && !took_weights;
  const Config given = config;
  Preparation prepared = prepare_with_ground(config, engine, &continuation);
  if (so_far.digests.empty() || prepared.data.trained_ground == so_far) return prepared;
  prepared.data.trained_ground.add(so_far);
  if (!allows_changes || !prepared.data.is_held_out) return prepared;
  // The training ground has moved, so the run's own steps so far are like those of another model.
  continuation.earlier_ground = so_far;
  config = given;
  return prepare_with_ground(config, engine, &continuation);
}

Preparation survey_and_plan(Config& config, Engine& engine, const Resumption& found, bool allows_changes) {
  Preparation prepared = found.checkpoint ? prepare_to_go_on(config, engine, found, allows_changes)
                                          : prepare_with_ground(config, engine, nullptr);
  prepared.plan.log_every = steps_between_logs(config);
  const StepRecipe released = fully_released(prepared.plan.recipe, prepared.plan.callbacks);
  if (!found.checkpoint) check_something_learns(released.network, prepared);
  check_batch_fits(engine, released, prepared.plan.images);
  return prepared;
}

// Of the weights that a run takes from other models. Empty if it takes none.
std::string fingerprint_of_first_weights(const Network& network) {
  if (!network.given_weights) return {};
  Fingerprint fingerprint;
  for (const auto& [name, weight] : *network.given_weights) fingerprint.add(name).add(weight.values);
  return fingerprint.text();
}

// If one of the configs is a run's own, warns where the data or the first weights are no longer that run's.
void warn_if_no_repetition(const std::vector<std::filesystem::path>& configs, const Preparation& prepared) {
  for (const std::filesystem::path& file : configs) {
    const std::optional<RunRecord> record =
        file.filename() == kRunConfigName ? read_record(file.parent_path()) : std::nullopt;
    if (!record) continue;
    std::vector<std::string> others;
    for (const DataSummary& now : summarise(prepared.data)) {
      const auto then = std::ranges::find(record->data, now.purpose, &DataSummary::purpose);
      if (then == record->data.end() || then->fingerprint != now.fingerprint) others.push_back(now.purpose + " data");
    }
    if (record->first_weights != fingerprint_of_first_weights(prepared.plan.recipe.network))
      others.emplace_back("first weights");
    if (others.empty()) continue;
    log::warning(fmt::format("this does not repeat the run of '{}', which had other {}", file.string(),
                             join(others, " and other ")),
                 "to repeat it, put back the files that it read");
  }
}

void announce(const Config& config, const Preparation& prepared, ManagedJob* job) {
  std::vector<std::string> validated;
  for (const FigureColumn& column : figure_columns(prepared.plan.recipe)) {
    if (prepared.data.validation && column.name.starts_with("val_")) validated.push_back(column.name);
  }
  if (job != nullptr) choose_job_metric(*job, validated);
  log_plan(config, prepared);
}

// The checkpoint's memory is free afterwards.
void restore(Trainer& trainer, Resumption& found) {
  // So that they are neither tried again nor counted among those to keep.
  for (const std::filesystem::path& file : found.damaged) std::filesystem::rename(file, file.string() + ".damaged");
  Checkpoint checkpoint = std::move(found.checkpoint.value());
  trainer.restore(std::move(checkpoint.loop), checkpoint.model.weights, checkpoint.optimizer);
  trainer.start -= clock_duration(trainer.state.seconds);
  log::note(
      fmt::format("Resuming after step {} from {}", format_count(trainer.state.step), found.checkpoint_file.string()));
}

// A device's name has its threads after a comma, and those make no difference.
void warn_if_arithmetic_differs(const RunStart& before, const RunStart& now) {
  const auto kind_of = [](const RunStart& start) { return start.device.substr(0, start.device.find(',')); };
  if (before.version == now.version && kind_of(before) == kind_of(now)) return;
  log::note(fmt::format("The run was on {} with delta {} before, so it goes on equally only to rounding", before.device,
                        before.version));
}

void record_start(Run& run, std::vector<std::string> changes) {
  const Trainer& trainer = run.trainer;
  const std::vector<std::filesystem::path>& configs = run.request.configs;
  if (!run.folder.record) run.folder.record = {.id = new_run_id(), .started = time_now()};
  RunRecord& record = run.record();
  if (!configs.empty() && (record.starts.empty() || configs.back().filename() != kRunConfigName)) {
    record.configs = configs;
    record.settings = run.config.value(config::kSettings);
  }
  record.settings = config::with_secret_settings_hidden(record.settings, run.config.resolved());
  const RunStart start{
      time_now(),        run.first_step, program_version(), trainer.engine.description(), thread_count(run.config),
      std::move(changes)};
  if (!record.starts.empty() && run.first_step > 0) warn_if_arithmetic_differs(record.starts.back(), start);
  record.starts.push_back(start);
  record.status = RunStatus::running;
  record.error.clear();
  record.finished.clear();
  record.test.reset();
  if (run.first_step == 0) {
    const std::filesystem::path first_model = first_model_of(run.config);
    record.first_model = first_model.empty() ? "" : identity_of(first_model).string();
    record.first_weights = fingerprint_of_first_weights(trainer.first_network);
  }
  record.network = run.prepared.plan.source.name;
  record.parameters = trainer.plan.shape.parameters();
  record.classes = trainer.data.training.classes;
  const Units* units = trainer.plan.recipe.objective.task->units();
  record.task_name = trainer.plan.recipe.objective.task->name;
  record.quantity = units != nullptr ? units->name : "";
  record.data = summarise(trainer.data);
  record.steps_per_epoch = trainer.plan.steps_per_epoch;
}

void open_run(Run& run, const std::optional<RunChanges>& changes) {
  throw_if_interrupted();
  // A run that branches or has changed has no checkpoint that fits it yet.
  const bool needs_checkpoint = changes && (!run.folder.record || changes->any());
  record_start(run, changes ? changes->lines() : std::vector<std::string>());
  open_run_folder(run.folder, run.config);
  run.observers = make_observers(run);
  run.publish();
  tell(run.observers, &RunObserver::on_opened);
  if (needs_checkpoint) tell(run.observers, &RunObserver::on_checkpoint_wanted);
}

}  // namespace

TrainingResult train_locally(Config config, const TrainingRequest& request, RunServices services) {
  const imagery::WatchedInputs inputs;
  Resumption found = find_resumption(request, config);
  check_model_copy(request, found.folder);
  const Trainer::Clock::time_point began = request.run_start.value_or(Trainer::Clock::now());
  if (const char* remark = choose_resumed_config(found, config, request))
    return leave_finished(config, request, found.folder, services.mirror, remark);
  config::Value asked = found.changes ? found.changes->asked() : asked_in(config);

  Engine engine = make_leading_engine(config);
  check_config(config);
  Preparation prepared = survey_and_plan(config, engine, found, request.allow_changes);
  if (const char* remark = accept_changes(found, prepared.data, prepared.plan, request))
    return leave_finished(config, request, found.folder, services.mirror, remark);
  announce(config, prepared, services.job);
  if (!found.checkpoint) warn_if_no_repetition(request.configs, prepared);

  const std::unique_ptr<Followers> followers = make_followers(config);
  Trainer trainer{engine, prepared.plan, prepared.data, *followers, rank_share(), began};
  if (found.checkpoint) {
    restore(trainer, found);
  } else {
    trainer.initialise();
  }
  Run run{config, request, services, prepared, trainer, found.folder, std::move(asked)};
  open_run(run, found.changes);
  return run_to_the_end(run);
}

}  // namespace delta::ml
