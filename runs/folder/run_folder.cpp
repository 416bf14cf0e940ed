#include "runs/folder/run_folder.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cstdlib>

#include "base/files/atomic_file.h"
#include "base/files/buckets.h"
#include "base/files/places.h"
#include "base/system/machine.h"
#include "config/yaml.h"
#include "runs/config/options.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCheckpointPrefix = "step-";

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

}  // namespace

fs::path folder_named_by_time(const std::vector<fs::path>& configs) {
  const std::string stem =
      fmt::format("{}-{:%Y%m%d-%H%M%S}", configs.empty() ? "run" : configs.back().stem().string(), local_time());
  for (int serial = 1;; ++serial) {
    fs::path folder = fs::path(kRunsFolder) / (serial == 1 ? stem : fmt::format("{}-{}", stem, serial));
    if (!fs::exists(folder)) return folder;
  }
}

void check_new_folder(const fs::path& path) {
  if (!path.empty()) check_vacant(path);
  check_output((path.empty() ? fs::path(kRunsFolder) : path) / kRunConfigName, true);
}

void remove_unfinished_run_files(const fs::path& folder) {
  remove_unfinished_files(folder);
  remove_unfinished_files(folder / kCheckpointsFolder);
}

fs::path checkpoint_path(const fs::path& run_folder, int64_t step) {
  return run_folder / kCheckpointsFolder / fmt::format("{}{:08}.delta", kCheckpointPrefix, step);
}

fs::path best_checkpoint_path(const fs::path& run_folder) { return run_folder / kCheckpointsFolder / "best.delta"; }

std::vector<CheckpointFile> list_checkpoints(const fs::path& run_folder) {
  std::vector<CheckpointFile> files;
  for (const FolderEntry& entry : entries_in(run_folder / kCheckpointsFolder)) {
    const std::string name = entry.path.filename().string();
    if (!name.starts_with(kCheckpointPrefix)) continue;
    // A user's own copy, under any other name, is never taken or removed.
    const int64_t step = std::strtoll(name.c_str() + kCheckpointPrefix.size(), nullptr, 10);
    if (checkpoint_path(run_folder, step).filename() == name) files.push_back({step, entry.path});
  }
  std::ranges::sort(files, std::greater(), &CheckpointFile::step);
  return files;
}

std::string config_text(const RunRecord& record, const config::Config& config) {
  const bool is_unchanged =
      std::ranges::all_of(record.starts, [](const RunStart& start) { return start.changes.empty(); });
  const std::string heading =
      is_unchanged ? "# 'delta train' with this file repeats the run.\n"
                   : fmt::format("# The run was changed on its way, as {} tells. These are its latest values.\n",
                                 kRunRecordName);
  return heading + config::to_yaml(resolved_config(config));
}

void open_run_folder(RunFolder& folder, const config::Config& config) {
  RunRecord& record = folder.record.value();
  // Includes, expressions and escapes can make it larger than a file may be, and then the run could not be resumed.
  config::parse_yaml(config_text(record, config), config::Location::named("the run's config, written out"));
  if (!folder.lock) {
    // Another run may take a name first.
    while (folder.path.empty()) {
      if (fs::path name = folder_named_by_time(record.configs); fs::create_directories(name)) folder.path = name;
    }
    fs::create_directories(folder.path);
    folder.lock = std::make_unique<RunLock>(folder.path);
    // Another process may have taken it while the data was checked.
    check_vacant(folder.path);
  }
  // A copy that goes its own way must not pass for the original in a tracker.
  if (const fs::path before = record.folder;
      !before.empty() && before != identity_of(folder.path) && !is_bucket_url(before)) {
    const std::optional<RunRecord> original = read_record(before);
    if (original && original->id == record.id) record.id = new_run_id();
  }
  record.folder = identity_of(folder.path).string();
  remove_unfinished_run_files(folder.path);
}

}  // namespace delta::ml
