// The folder in which a run leaves its files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "runs/folder/run_files.h"
#include "runs/folder/run_lock.h"
#include "runs/folder/run_record.h"

namespace delta::ml {

// One that holds a run already has its lock and its record; nothing exists yet of a new one.
struct RunFolder {
  std::filesystem::path path;  // empty if it is to be named by the time
  std::unique_ptr<RunLock> lock;
  std::optional<RunRecord> record;

  // Throws if the folder has been moved or removed, since another run may have its name by now.
  void check_still_ours() const { lock->check_still_in(path); }
};

// Refuses a folder for a new run that is occupied or unwritable, and creates nothing.
void check_new_folder(const std::filesystem::path& path);

// runs/<last config>-<time>, with a serial number if that exists. It creates nothing.
std::filesystem::path folder_named_by_time(const std::vector<std::filesystem::path>& configs);

// What a killed run left half written. The caller holds the folder's lock.
void remove_unfinished_run_files(const std::filesystem::path& folder);

struct CheckpointFile {
  int64_t step = 0;
  std::filesystem::path path;
};

std::filesystem::path checkpoint_path(const std::filesystem::path& run_folder, int64_t step);
std::filesystem::path best_checkpoint_path(const std::filesystem::path& run_folder);

// The newest first, without the best.
std::vector<CheckpointFile> list_checkpoints(const std::filesystem::path& run_folder);

// For config.yaml.
std::string config_text(const RunRecord& record, const config::Config& config);

// Creates and locks a new run's folder, which must have been given its record. Refuses a config that could not be read
// back, and saves nothing yet.
void open_run_folder(RunFolder& folder, const config::Config& config);

}  // namespace delta::ml
