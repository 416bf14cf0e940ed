// Shows other machines that a process is at work in a run folder, where no lock can: it keeps rewriting a small file.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <thread>

namespace delta::ml {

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

// Whether the folder has a heartbeat whose last beat is long past, even by a clock that is somewhat wrong.
bool has_stopped_heartbeat(const std::filesystem::path& run_folder);

}  // namespace delta::ml
