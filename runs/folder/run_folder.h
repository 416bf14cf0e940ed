// The folder in which a run leaves its config, its record and its tables.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>

#include "ml/training/loop_state.h"
#include "runs/folder/run_lock.h"
#include "workflows/training/train.h"

namespace delta::ml {

// Where a run goes. One that is there already has its lock and its record; nothing exists yet of a new one.
struct ClaimedFolder {
  std::filesystem::path path;  // empty if it is to be named by the time
  std::unique_ptr<RunLock> lock;
  std::optional<RunRecord> record;
};

// Refuses a folder for a new run that is occupied or unwritable, and creates nothing.
void check_new_folder(const std::filesystem::path& path);

// runs/<last config>-<time>, with a serial number if that exists. It creates nothing.
std::filesystem::path folder_named_by_time(const std::vector<std::filesystem::path>& configs);

// What a killed run left half written. The caller holds the folder's lock.
void remove_unfinished_run_files(const std::filesystem::path& folder);

class RunFolder {
 public:
  // Creates and locks the folder of a new run. Nothing else is written before publish().
  RunFolder(ClaimedFolder folder, const TrainingRequest& request);

  const std::filesystem::path& path() const { return folder_.path; }
  RunRecord& record() { return folder_.record.value(); }
  ClaimedFolder& claim() { return folder_; }

  // Throws if the folder has been moved or removed, since another run may have its name by now.
  void check_still_ours() const { folder_.lock->check_still_in(path()); }

  // Brings the folder's files up to date. `config` is resolved.
  void publish(const config::Value& config, const LoopState& state);
  // Whether it is time for that again.
  bool is_stale() const { return Clock::now() >= stale_at_; }

 private:
  using Clock = std::chrono::steady_clock;

  ClaimedFolder folder_;
  std::string saved_config_;
  Clock::time_point stale_at_;
};

}  // namespace delta::ml
