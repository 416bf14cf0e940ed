#include "runs/folder/run_folder.h"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/files/atomic_file.h"
#include "base/files/buckets.h"
#include "base/files/places.h"
#include "base/system/machine.h"
#include "config/yaml.h"
#include "runs/folder/run_files.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kShortestPause(10);
// With long tables or a slow disk, the pause grows so that publishing keeps to a quarter of a percent of the time.
constexpr int kPauseOverCost = 400;

std::string time_stamp() { return fmt::format("{:%Y%m%d-%H%M%S}", local_time()); }

// What a process leaves that is killed before its first file is whole does not count.
void check_vacant(const fs::path& folder) {
  std::error_code unreachable;
  if (!fs::exists(folder, unreachable)) return;
  bool is_vacant = fs::is_directory(folder, unreachable);
  for (fs::directory_iterator entry(folder, unreachable), end; is_vacant && entry != end;
       entry.increment(unreachable)) {
    const fs::path name = entry->path().filename();
    is_vacant = name == kLockFileName || name == kHeartbeatFileName || is_unfinished_file(entry->path());
  }
  if (is_vacant) return;
  throw Error(fmt::format("the run folder '{}' is occupied", folder.string()),
              read_record(folder) || fs::exists(folder / kCheckpointsFolder, unreachable)
                  ? "add --resume to continue its run, or name a new folder with --output-dir"
                  : "name a new or empty folder with --output-dir");
}

// Another run may take the name first.
fs::path create_named_by_time(const std::vector<fs::path>& configs) {
  for (;;) {
    fs::path folder = folder_named_by_time(configs);
    if (fs::create_directories(folder)) return folder;
  }
}

std::string config_heading(const RunRecord& record) {
  if (std::ranges::all_of(record.starts, [](const RunStart& start) { return start.changes.empty(); })) {
    return "# 'delta train' with this file repeats the run.\n";
  }
  return fmt::format("# The run was changed on its way, as {} tells. These are its latest values.\n", kRunRecordName);
}

}  // namespace

fs::path folder_named_by_time(const std::vector<fs::path>& configs) {
  const std::string stem = fmt::format("{}-{}", configs.empty() ? "run" : configs.back().stem().string(), time_stamp());
  for (int serial = 1;; ++serial) {
    fs::path folder = fs::path(kRunsFolder) / (serial == 1 ? stem : fmt::format("{}-{}", stem, serial));
    if (!fs::exists(folder)) return folder;
  }
}

void check_new_folder(const fs::path& path) {
  if (!path.empty()) check_vacant(path);
  check_output((path.empty() ? fs::path(kRunsFolder) : path) / kRunConfigName, true);
}

RunFolder::RunFolder(ClaimedFolder folder, const TrainingRequest& request) : folder_(std::move(folder)) {
  if (!folder_.record) {
    if (path().empty()) folder_.path = create_named_by_time(request.configs);
    fs::create_directories(path());
    folder_.lock = std::make_unique<RunLock>(path());
    // Another process may have taken it while the data was checked.
    check_vacant(path());
    folder_.record = {.id = new_run_id(), .configs = request.configs, .started = time_now()};
  }
  // A copy that goes its own way must not pass for the original in a tracker.
  if (const fs::path before = record().folder;
      !before.empty() && before != identity_of(path()) && !is_bucket_url(before)) {
    const std::optional<RunRecord> original = read_record(before);
    if (original && original->id == record().id) record().id = new_run_id();
  }
  record().folder = identity_of(path()).string();
  remove_unfinished_run_files(path());
}

void remove_unfinished_run_files(const fs::path& folder) {
  remove_unfinished_files(folder);
  remove_unfinished_files(folder / kCheckpointsFolder);
}

void RunFolder::publish(const config::Value& config, const LoopState& state) {
  const Clock::time_point began = Clock::now();
  check_still_ours();
  record().step = state.step;
  record().seconds = state.seconds;
  record().validation = state.kept ? std::optional(state.kept->scoring) : std::nullopt;
  // The record makes the folder a run's, so it comes first; but it must not say that a run has ended before the rest.
  const bool is_running = record().status == RunStatus::running;
  if (is_running) save_record(record(), path());
  if (std::string text = config_heading(record()) + config::to_yaml(config); text != saved_config_) {
    write_file(path() / kRunConfigName, text);
    saved_config_ = std::move(text);
  }
  write_file(path() / kProgressFileName, to_csv(state.progress));
  write_file(path() / kMetricsFileName, to_csv(state.metrics));
  if (!is_running) save_record(record(), path());
  stale_at_ = Clock::now() + std::max<Clock::duration>(kShortestPause, kPauseOverCost * (Clock::now() - began));
}

}  // namespace delta::ml
