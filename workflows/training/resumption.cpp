#include "workflows/training/resumption.h"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/collect.h"
#include "base/files/places.h"
#include "base/files/staging.h"
#include "base/log.h"
#include "base/system/file.h"
#include "base/wording.h"
#include "config/layers/includes.h"
#include "formats/model_file.h"
#include "formats/native/safetensors.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "runs/checkpoints/later_pacing.h"
#include "runs/folder/run_search.h"
#include "workflows/preparation/preparation.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHowToExtend = "raise --epochs to extend it";

bool holds_run(const fs::path& folder) {
  return !folder.empty() && (read_record(folder) || !list_checkpoints(folder).empty());
}

// One that has lost its model goes through its end again.
bool has_finished(const RunFolder& folder) {
  return folder.record && folder.record->status == RunStatus::finished && fs::exists(folder.path / kModelFileName);
}

// The run folder that was not named, or none.
fs::path search(const TrainingRequest& request, const config::Config& config) {
  if (!request.configs.empty() || names_data(config, kTrainingData)) {
    return newest_run(request.configs, config.value(config::kSettings), first_model_of(config)).value_or("");
  }
  const std::vector<fs::path> runs = runs_near({});
  if (runs.empty()) {
    throw Error(fmt::format("there is no run to resume here or in {}/", kRunsFolder),
                "name its folder after --resume, or its config");
  }
  return runs.back();
}

Resumption continuing(const fs::path& folder) {
  // The record is read under the lock, since the process before may only just have ended.
  Resumption found{{folder, std::make_unique<RunLock>(folder), read_record(folder)}};
  std::optional<RunRecord>& record = found.folder.record;
  if (!record) {
    log::warning(fmt::format("'{}' is damaged or missing, so it is made again from the checkpoint",
                             (folder / kRunRecordName).string()));
    record = {.id = new_run_id(), .started = time_now()};
  }
  try {
    load_newest_checkpoint(folder, found);
  } catch (const Error& error) {
    if (!has_finished(found.folder)) throw;
    log::warning(error.what());
  }
  return found;
}

Resumption branching(const fs::path& source, const fs::path& folder) {
  check_new_folder(folder);
  Resumption found{{folder}};
  if (is_folder(source)) {
    load_newest_checkpoint(source, found);
    found.damaged.clear();
    if (found.checkpoint) return found;
    throw Error(fmt::format("the run '{}' has no checkpoint to go on from", source.string()),
                fmt::format("repeat it with 'delta train {}'", (source / kRunConfigName).string()));
  }
  found.checkpoint = load_checkpoint(source);
  found.checkpoint_file = source;
  return found;
}

// The run may be someone else's, and nobody has read the config within its checkpoint.
void check_stored_outputs(const config::Config& stored, const fs::path& run_folder) {
  for (const fs::path& output : outputs_of(read_callbacks(stored.value(option::kCallbacks)))) {
    const auto is_plain_within = [&](const fs::path& folder) {
      const fs::path relative = identity_of(output).lexically_relative(identity_of(folder));
      const auto is_hidden = [](const fs::path& part) { return part.string().starts_with('.'); };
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

}  // namespace

Resumption find_resumption(const TrainingRequest& request, const config::Config& config) {
  fs::path folder = request.run_folder;
  if (request.resume) {
    const fs::path& from = request.resume->from;
    const bool is_file = delta::is_file(from);
    if (folder.empty() && !is_file) folder = from.empty() ? search(request, config) : from;
    const bool goes_back =
        is_file && !folder.empty() && identity_of(from).parent_path() == identity_of(folder / kCheckpointsFolder);
    if (goes_back) {
      throw Error(fmt::format("going back to '{}' would undo the later steps of its run", from.string()),
                  "leave --output-dir out, or name a new folder: the run then branches there");
    }
    if (holds_run(folder)) return continuing(folder);
    if (is_file || holds_run(from)) return branching(from, folder);
    if (!from.empty() && identity_of(from) != identity_of(folder)) {
      throw Error(fmt::format("there is no run in '{}' to go on from", from.string()), "check the path");
    }
    if (!names_data(config, kTrainingData)) {
      throw Error(fmt::format("there is no run to resume{}", folder.empty() ? "" : " in '" + folder.string() + "'"),
                  "check the path, or name a config with data to start one");
    }
  }
  check_new_folder(folder);
  if (request.resume) log::note("There is no run to resume yet, so one starts");
  return {{folder}};
}

void load_newest_checkpoint(const fs::path& run_folder, Resumption& found) {
  std::vector<fs::path> files = collect(list_checkpoints(run_folder), &CheckpointFile::path);
  if (path_exists(best_checkpoint_path(run_folder))) files.push_back(best_checkpoint_path(run_folder));
  for (const fs::path& file : files) {
    if (!is_readable(local_copy_of(file))) {
      throw Error(fmt::format("cannot read the checkpoint '{}': {}", file.string(), errno_text()),
                  "check its permissions");
    }
    try {
      found.checkpoint = load_checkpoint(file);
      found.checkpoint_file = file;
      return;
    } catch (const Unsupported&) {
      throw;
    } catch (const Error& error) {
      if (file != files.back()) {
        log::warning(fmt::format("{}; trying the one before it", error.what()));
        found.damaged.push_back(file);
        continue;
      }
      throw Error(fmt::format("{}; the run has no other", error.what()),
                  fmt::format("restore one from a backup, or remove '{}' to train from the first step",
                              (run_folder / kCheckpointsFolder).string()));
    }
  }
}

const char* choose_resumed_config(Resumption& found, config::Config& config, const TrainingRequest& request) {
  const bool names_configs = !request.configs.empty();
  if (!found.checkpoint) {
    if (!found.folder.record) return nullptr;
    if (has_finished(found.folder)) return "it has no checkpoint, so it cannot be extended";
    log::note(
        fmt::format("The run {} has no checkpoint, so it starts from its first step", found.folder.path.string()));
    config = config_to_start_again(found.folder.path, std::move(config), names_configs);
    return nullptr;
  }
  take_later_pacing(*found.checkpoint, found.checkpoint_file);
  const RunChanges& changes = found.changes.emplace(*found.checkpoint, config, names_configs);
  const config::Config given = std::exchange(config, changes.config());
  // Data that is named may be other data, which only reading it shows.
  if (has_finished(found.folder) && !changes.any() && !names_data(given, kTrainingData) && !names_configs)
    return kHowToExtend;
  if (!names_configs && !given.is_set_by_user(option::kCallbacks)) check_stored_outputs(config, found.folder.path);
  return nullptr;
}

const char* accept_changes(Resumption& found, const Datasets& data, const TrainingPlan& plan,
                           const TrainingRequest& request) {
  if (!found.checkpoint) return nullptr;
  RunChanges& changes = found.changes.value();
  changes.accept(*found.checkpoint, fingerprints_of(data), plan, request.allow_changes);
  const LoopState& state = found.checkpoint->loop;
  if (!has_finished(found.folder) || !state.is_finished(plan)) return nullptr;
  const char* remark =
      state.steering.stopped ? "a callback ended it, so it only goes on with other train.callbacks" : kHowToExtend;
  if (!changes.any_but_length()) return remark;
  throw Error(fmt::format("the run '{}' has finished, so no step is left for these changes to act on",
                          found.folder.path.string()),
              fmt::format("{}; or leave --resume out to start another run", remark));
}

}  // namespace delta::ml
