// Keeps a run folder that lies in a bucket: the run works in a local folder, whose changes are uploaded.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "ml/runs/run_lock.h"

namespace delta::ml {

// A bucket has no locks. Each job that writes puts its own word in the run's lock file, and stops when it finds
// another.
class RunMirror {
 public:
  // Downloads the run, if there is one, and writes nothing. Refuses a folder that holds anything else, or a run that is
  // not to be continued.
  RunMirror(std::string url, bool may_continue);

  const std::filesystem::path& folder() const { return folder_; }

  // Makes the bucket like the folder, in such an order that the run can be resumed from it at any moment. No checkpoint
  // may be in the making.
  void upload();
  // From now on, new files follow every few seconds. A failure of that is left for upload() to meet.
  void keep_uploading();
  // Uploads the rest. The local folder is removed only if that succeeds.
  void close();

 private:
  std::string url_of(const std::filesystem::path& name) const;
  bool holds_unsent_work() const;
  void fetch(bool may_continue);
  void claim();
  void send_changes(bool removes);

  std::string url_;
  std::filesystem::path place_;  // of the folder, with this machine's lock and word
  std::filesystem::path folder_;
  RunLock lock_;
  std::optional<std::string> word_found_;
  std::string word_;
  // What the bucket has from this folder, by relative name, with the version of the local file that it equals.
  std::map<std::filesystem::path, std::string> sent_;
  std::mutex mutex_;
  std::jthread follower_;  // last, as it uses the others
};

}  // namespace delta::ml
