#include "base/files/staging.h"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <optional>
#include <system_error>

#include "base/environment.h"
#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/files/unfinished_files.h"
#include "base/system/file.h"
#include "base/system/process.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStagingHint = "set TMPDIR to a folder that you can write to, on a disk with room";

class LocalCopies {
 public:
  fs::path of(const std::string& url) {
    const std::lock_guard lock(mutex_);
    if (const auto known = copies_.find(url); known != copies_.end()) return known->second;
    const fs::path copy = folder() / std::to_string(copies_.size()) / fs::path(url).filename();
    if (!download_file(url, copy)) {
      const std::vector<FolderEntry> files = files_below(url);
      if (files.empty()) throw missing_file(url);
      for (const FolderEntry& file : files) {
        if (download_file(file.path, copy / file.path.lexically_relative(url))) continue;
        throw Error(fmt::format("'{}' was removed while it was read", file.path.string()), "try again");
      }
    }
    return copies_[url] = copy;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    folder_.reset();
    copies_.clear();
  }

 private:
  const fs::path& folder() {
    if (folder_) return folder_->path();
    const fs::path staging = staging_folder();
    try {
      clear_up_folder(staging, Moment::before_work);
      fs::remove(folder_.emplace(staging).path());
    } catch (const std::system_error& error) {
      throw Error(fmt::format("cannot write in '{}': {}", staging.string(), error.code().message()), kStagingHint);
    }
    return folder_->path();
  }

  std::mutex mutex_;
  std::optional<UnfinishedFile> folder_;
  std::map<std::string, fs::path> copies_;
};

LocalCopies& local_copies() {
  static LocalCopies copies;
  return copies;
}

}  // namespace

fs::path staging_folder() {
  const fs::path folder =
      fs::absolute(environment_variable("TMPDIR", "/tmp")) / fmt::format("delta-staging-{}", user_id());
  if (!create_private_folder(folder))
    throw Error(fmt::format("cannot create '{}': {}", folder.string(), errno_text()), kStagingHint);
  // Its name is foreseeable, and what lies in it gets uploaded.
  if (!is_own_folder(folder)) {
    throw Error(fmt::format("'{}' is not a folder of your own", folder.string()), kStagingHint);
  }
  return fs::canonical(folder);
}

fs::path place_for_unsent(const fs::path& url) {
  const std::string name = normal_bucket_url(url);
  return staging_folder() / "unsent" / name.substr(name.find("//") + 2);
}

fs::path local_copy_of(const fs::path& path) {
  return is_bucket_url(path) ? local_copies().of(normal_bucket_url(path)) : path;
}

void remove_local_copies() { local_copies().clear(); }

}  // namespace delta
