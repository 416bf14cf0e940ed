// Keeps a second process from writing a run folder. The system releases it however its holder ends.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/system/locked_file.h"
#include "runs/folder/heartbeat.h"

namespace delta::ml {

class RunLock {
 public:
  // Throws if another process holds it. Where the file system has no locks, a heartbeat serves.
  explicit RunLock(const std::filesystem::path& run_folder);

  // Throws unless the lock is still that of the folder which has this name now.
  void check_still_in(const std::filesystem::path& run_folder) const;

 private:
  std::unique_ptr<LockedFile> file_;
  std::optional<Heartbeat> heartbeat_;
};

// Only looks, so it never makes a process that wants the lock fail.
bool is_locked(const std::filesystem::path& run_folder);

}  // namespace delta::ml
