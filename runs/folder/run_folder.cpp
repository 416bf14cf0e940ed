#include "runs/folder/run_folder.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cstdlib>

#include "base/files/atomic_file.h"
#include "base/files/buckets.h"
#include "base/files/places.h"
#include "base/fingerprint.h"
#include "base/log.h"
#include "base/system/machine.h"
#include "config/yaml.h"
#include "runs/config/options.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCheckpointPrefix = "step-";
// A file that the run has forgotten only gets a backup that it does not need.
constexpr size_t kMostRememberedFiles = 1000;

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

fs::path backup_name(const fs::path& path, int serial) {
  return serial == 1 ? path.string() + ".bak" : fmt::format("{}.{}.bak", path.string(), serial);
}

bool has_backup(const fs::path& path, const std::string& bytes) {
  for (int serial = 1; path_exists(backup_name(path, serial)); ++serial) {
    const fs::path backup = backup_name(path, serial);
    if (size_of_file(backup) == std::ssize(bytes) && read_file(backup) == bytes) return true;
  }
  return false;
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

fs::path free_backup_name(const fs::path& path) {
  int serial = 1;
  while (path_exists(backup_name(path, serial))) ++serial;
  return backup_name(path, serial);
}

void keep_backup(const fs::path& path) {
  if (!path_exists(path)) return;
  const fs::path backup = free_backup_name(path);
  if (fs::is_directory(path)) {
    fs::rename(path, backup);
  } else {
    const std::string bytes = read_file(path);
    if (has_backup(path, bytes)) return;
    // A copy, so that the name holds a whole file at all times.
    write_file(backup, bytes);
  }
  log::note(fmt::format("What was in {} is now in {}", path.string(), backup.string()));
}

void write_keeping_backup(const fs::path& path, std::string_view bytes, RunFolder& folder) {
  std::vector<std::string>& own = folder.record.value().callback_files;
  const std::string before = is_file(path) ? read_file(path) : "";
  const std::string replaced = Fingerprint().add(before).text();
  const bool is_own = std::erase(own, replaced) > 0;
  if (!is_own && !bytes.starts_with(before)) keep_backup(path);
  // Both are noted first, so that a run which is killed now knows whichever it finds.
  if (is_own) own.push_back(replaced);
  own.push_back(Fingerprint().add(std::string(bytes)).text());
  if (own.size() > kMostRememberedFiles) own.erase(own.begin());
  save_record(*folder.record, folder.path);
  write_file(path, bytes);
}

}  // namespace delta::ml
