// Keeps a run folder that lies in a bucket: the run works in a local folder, whose changes are uploaded.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "runs/folder/run_lock.h"

namespace delta::ml {

// A bucket has no locks, so a heartbeat keeps a second job out. That one may still come in while the first is cut off
// from the store. So each job that writes also puts its own token in the run's lock file, and stops when it finds
// another.
class RunMirror {
 public:
  // Downloads the run, if there is one, and writes only the heartbeat. Refuses a folder that holds anything else, a run
  // that is not to be continued, and one that another job is at work on.
  RunMirror(std::string url, bool may_continue);

  const std::filesystem::path& folder() const { return folder_; }

  // Makes the bucket like the folder, in such an order that the run can be resumed from it at any moment. No checkpoint
  // may be in the making.
  void upload(bool removes_old_files = true);
  // From now on, new files follow every few seconds. A failure of that is left for upload() to meet.
  void keep_uploading();
  // Uploads the rest. The local folder is removed only if that succeeds.
  void close();

 private:
  std::string url_of(const std::filesystem::path& name) const;
  bool holds_unsent_work() const;
  std::vector<std::filesystem::path> checked_names_in_bucket(bool may_continue) const;
  void start_heartbeat();
  void fetch(bool may_continue);
  void claim();

  std::string url_;
  std::filesystem::path staging_;  // holds the folder, with this machine's lock and token
  std::filesystem::path folder_;
  RunLock lock_;
  std::optional<std::string> token_found_;
  std::string token_;
  // What the bucket has from this folder, by relative name, with the version of the local file that it equals.
  std::map<std::filesystem::path, std::string> sent_;
  std::mutex mutex_;
  // Until it is cleared, the heartbeat goes on.
  std::atomic<bool> owns_run_ = true;
  std::optional<Heartbeat> heartbeat_;
  std::jthread uploader_;  // last, as it uses the others
};

}  // namespace delta::ml
