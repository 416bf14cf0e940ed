// Keeps a second process from writing a run folder.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "base/system/locked_file.h"

namespace delta::ml {

// Shows other machines that a process is at work in a run folder, where no lock can: it keeps rewriting a small file.
class Heartbeat {
 public:
  // Watches a heartbeat that is there until it has been silent for its whole lease, and throws if it beats. That of
  // `dead_owner` is not waited for. No beat is written while `is_ours` denies it, which is asked on another thread.
  Heartbeat(const std::filesystem::path& run_folder, std::string owner, const std::string& dead_owner,
            std::function<bool()> is_ours);
  // Removes the file, so that the next process need not wait.
  ~Heartbeat();
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

 private:
  void beat() const;

  std::filesystem::path file_;
  std::string owner_;
  double lease_seconds_;
  std::jthread beating_;  // last, as it uses the others
};

// The system releases it however its holder ends.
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

// Whether the folder has a heartbeat whose last beat is long past, even by a clock that is somewhat wrong.
bool has_stopped_heartbeat(const std::filesystem::path& run_folder);

}  // namespace delta::ml
