#include "workflows/training/train.h"
#include "imagery/gdal/input_changes.h"
#include "runs/config/options.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files/output_guard.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/secrets.h"
#include "config/text_file.h"
#include "config/yaml.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "ml/planning/plan_summary.h"
#include "ml/planning/step_memory.h"
#include "nasa/load_model.h"
#include "runs/folder/run_files.h"
#include "runs/tracking/tracking.h"
#include "workflows/training/bucket_run.h"
#include "workflows/training/model_copy.h"
#include "workflows/training/repetition.h"
#include "workflows/training/run.h"

namespace delta::ml {
namespace {

using config::Config;

constexpr const char* kHowToExtend = "raise --epochs to extend it";

// A requeued job repeats its command, so this is no error.
TrainingResult leave_finished(const Config& config, const TrainingRequest& request, ClaimedFolder& folder,
                              const char* remark) {
  RunRecord& record = folder.record.value();
  log::note(fmt::format("The run {} has finished, after {}; {}", folder.path.string(), count_of(record.step, "step"),
                        remark));
  if (!request.model.empty() && !is_own_copy(request.model, folder)) {
    copy_model(load_model(folder.path), request, folder);
  }
  // The job may have been killed as it wrote its last files, or before its trackers heard of the end.
  remove_unfinished_run_files(folder.path);
  Tracking(config, folder.path).close();
  return {folder.path, request.model.empty() ? folder.path / kModelFileName : request.model, record};
}

void check_secrets_are_given(const Config& config) {
  std::vector<std::string> keys = config::keys_with_hidden_secrets(config);
  std::erase_if(keys, is_incidental);
  if (keys.empty()) return;
  throw Error(
      fmt::format("a run stores no signed URL's query and no password, so these must be given again: {}", join(keys)),
      "name the config that the run started from, or repeat its --image, --label or --set; "
      "a newly signed URL will do");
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

Preparation prepare(Config& config, Engine& engine, const Continuation* continuation) {
  check_secrets_are_given(config);
  check_tracking(config);
  if (!config::is_utf8(config::to_yaml(config.resolved()))) {
    throw Error("a path or a name in the config is not UTF-8 text, so the run could not be read again",
                "rename the folder or file, or reach it through a link with a plain name");
  }
  Preparation prepared = prepare_training(config, engine, continuation);
  // Includes, expressions and escapes can make it larger than a file may be, and then the run could not be resumed.
  config::parse_yaml(config::to_yaml(resolved_config(config)),
                     config::Location::named("the run's config, written out"));
  const StepRecipe released = fully_released(prepared.plan.recipe, prepared.plan.callbacks);
  if (continuation == nullptr) check_something_learns(released.network, prepared);
  check_batch_fits(engine, released, prepared.plan.images);
  return prepared;
}

void announce(const Config& config, const TrainingRequest& request, const Preparation& prepared) {
  std::vector<std::string> validated;
  for (const FigureColumn& column : figure_columns(prepared.plan.recipe)) {
    if (prepared.data.validation && column.name.starts_with("val_")) validated.push_back(column.name);
  }
  if (request.on_plan) request.on_plan(validated);
  log::note(summarise_plan(config, prepared.plan, prepared.source, prepared.data.training));
  log_planned_keys(config);
}

TrainingResult start(Config config, const TrainingRequest& request, ClaimedFolder folder) {
  const Run::Clock::time_point began = Run::Clock::now();
  config::Value asked = asked_in(config);
  Engine engine = make_leading_engine(config);
  Preparation prepared = prepare(config, engine, nullptr);
  announce(config, request, prepared);
  warn_if_no_repetition(request.configs, prepared);
  return Run({config, request, engine, prepared, std::move(asked), began}).start(std::move(folder));
}

// The run may be someone else's, and nobody has read the config within its checkpoint.
void check_stored_outputs(const Config& stored, const std::filesystem::path& run_folder) {
  for (const std::filesystem::path& output : outputs_of(read_callbacks(stored.value(option::kCallbacks)))) {
    const auto is_plain_within = [&](const std::filesystem::path& folder) {
      const std::filesystem::path relative = identity_of(output).lexically_relative(identity_of(folder));
      const auto is_hidden = [](const std::filesystem::path& part) { return part.string().starts_with('.'); };
      return !relative.empty() && std::none_of(relative.begin(), relative.end(), is_hidden);
    };
    if (is_plain_within(run_folder) || is_plain_within(".")) continue;
    throw Error(
        fmt::format(
            "a callback of this run writes '{}', which is hidden or outside its folder and the working directory",
            printable(output.string())),
        fmt::format("to allow that, name the run's config too: '{}'", (run_folder / kRunConfigName).string()));
  }
}

TrainingResult resume(const Config& given, const TrainingRequest& request, Resumption found) {
  const Run::Clock::time_point began = Run::Clock::now();
  Checkpoint& checkpoint = found.checkpoint.value();
  // One that has lost its model goes through its end again.
  const bool has_finished = found.folder.record && found.folder.record->status == RunStatus::finished &&
                            std::filesystem::exists(found.folder.path / kModelFileName);
  RunChanges changes(checkpoint, given, !request.configs.empty());
  // Data that is named may be other data, which only reading it shows.
  if (has_finished && !changes.any_in_config() && !names_data(given, kTrainingData) && request.configs.empty()) {
    return leave_finished(changes.config(), request, found.folder, kHowToExtend);
  }

  Config config = changes.config();
  if (request.configs.empty() && !given.is_set_by_user(option::kCallbacks))
    check_stored_outputs(config, found.folder.path);
  Engine engine = make_leading_engine(config);
  const Continuation continuation{checkpoint.model, checkpoint.terms.network_name, changes.changes_network(),
                                  cover_all_ground(checkpoint.terms.data)};
  Preparation prepared = prepare(config, engine, &continuation);
  changes.add_outcome(fingerprints_of(prepared.data), prepared.plan.total_steps);
  changes.check_allowed(request.resume->allow_changes);
  changes.adapt(checkpoint, prepared.plan.callbacks);
  if (has_finished && is_finished(prepared.plan, checkpoint.loop)) {
    const char* remark = checkpoint.loop.steering.stopped
                             ? "a callback ended it, so it only goes on with other train.callbacks"
                             : kHowToExtend;
    if (!changes.any_but_length()) return leave_finished(config, request, found.folder, remark);
    throw Error(fmt::format("the run '{}' has finished, so no step is left for these changes to act on",
                            found.folder.path.string()),
                fmt::format("{}; or leave --resume out to start another run", remark));
  }
  announce(config, request, prepared);
  set_aside_damaged(found);
  return Run({config, request, engine, prepared, changes.asked(), began}).resume(std::move(found), changes.lines());
}

TrainingResult train_on_disk(Config config, const TrainingRequest& request) {
  const imagery::WatchedInputs inputs;
  Resumption found = find_resumption(request, config);
  check_model_copy(request, found.folder);
  // A resumed run may replace its own earlier copy, but not what takes that one's place meanwhile.
  if (!request.model.empty() && !request.overwrite && !request.replaces_model) guard_output(request.model);
  if (found.checkpoint) return resume(config, request, std::move(found));
  if (!found.folder.record) return start(std::move(config), request, std::move(found.folder));
  if (found.folder.record->status == RunStatus::finished &&
      std::filesystem::exists(found.folder.path / kModelFileName)) {
    return leave_finished(config, request, found.folder, "it has no checkpoint, so it cannot be extended");
  }
  log::note(fmt::format("The run {} has no checkpoint, so it starts from its first step", found.folder.path.string()));
  Config first = config_to_start_again(found.folder.path, std::move(config), !request.configs.empty());
  return start(std::move(first), request, std::move(found.folder));
}

}  // namespace

TrainingResult train(Config config, const TrainingRequest& request) {
  return train_wherever_kept(request,
                             [&](const TrainingRequest& local) { return train_on_disk(std::move(config), local); });
}

}  // namespace delta::ml
