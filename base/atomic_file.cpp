#include "base/atomic_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/buckets.h"
#include "base/error.h"
#include "base/log.h"
#include "base/staging.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, int code) {
  const bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  throw Error(
      fmt::format("cannot write '{}': {}", path.string(), std::generic_category().message(code)),
      full ? "free some space, or write to another disk" : "choose an output in a folder that you can write to");
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

// Opens `path`, lets `action` use it, and closes it. Gives the first failure's errno, or 0.
template <class Action>
int with_descriptor(const fs::path& path, int flags, Action action) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0) return errno;
  const int failure = action(descriptor) ? 0 : errno;
  return close(descriptor) != 0 && failure == 0 ? errno : failure;
}

int sync_path(const fs::path& path) {
  return with_descriptor(path, O_RDONLY, [](int descriptor) { return fsync(descriptor) == 0; });
}

fs::path create_temporary(const fs::path& folder, const fs::path& target) {
  static std::atomic<int> serial = 0;
  while (true) {
    fs::path path = folder / fmt::format(".delta-{}-{}.partial", getpid(), serial++);
    const int failure = with_descriptor(path, O_WRONLY | O_CREAT | O_EXCL, [](int) { return true; });
    if (failure == 0) return path;
    if (failure != EEXIST) fail_to_write(target, failure);
  }
}

[[noreturn]] void refuse_existing(const fs::path& path) {
  throw Error(fmt::format("'{}' exists already", path.string()), "add --overwrite to replace it, or name another");
}

void check_object_output(const fs::path& url, bool overwrite) {
  const fs::path name = normal_bucket_url(url);
  const bool is_whole_bucket = !is_bucket_url(name.parent_path());
  if (!url.has_filename() || is_whole_bucket || (!name.has_extension() && !list_bucket_folder(name).empty())) {
    throw Error(fmt::format("'{}' is a folder, where a file is to be written", url.string()), "name a file");
  }
  if (!overwrite && object_size(name)) refuse_existing(url);
  check_bucket_is_writable(name.parent_path());
  unlink(create_temporary(staging_folder(), place_for_unsent(name)).c_str());
}

}  // namespace

AtomicFile::AtomicFile(fs::path target) : target_(std::move(target)) {
  if (is_bucket_url(target_)) {
    temporary_ = create_temporary(staging_folder(), place_for_unsent(target_));
    return;
  }
  std::error_code problem;
  fs::create_directories(folder_of(target_), problem);
  if (problem) fail_to_write(target_, problem.value());
  temporary_ = create_temporary(folder_of(target_), target_);
}

AtomicFile::~AtomicFile() {
  if (!committed_) unlink(temporary_.c_str());
}

void AtomicFile::append(std::string_view bytes) {
  const int failure = with_descriptor(temporary_, O_WRONLY | O_APPEND, [&](int descriptor) {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
    }
    return true;
  });
  if (failure != 0) fail_to_write(target_, failure);
}

void AtomicFile::commit(std::initializer_list<const char*> stale_endings) {
  if (is_bucket_url(target_)) return upload(stale_endings);
  for (const char* ending : stale_endings) unlink((target_.string() + ending).c_str());
  if (const int failure = sync_path(temporary_); failure != 0) fail_to_write(target_, failure);
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write(target_, errno);
  committed_ = true;
  // Some network file systems cannot sync a folder. The file is whole either way.
  sync_path(folder_of(target_));
}

void AtomicFile::upload(std::initializer_list<const char*> stale_endings) {
  try {
    for (const char* ending : stale_endings) remove_object(target_.string() + ending);
    if (!upload_file(temporary_, target_)) fail_to_write(target_, ENOENT);
  } catch (const BucketError& error) {
    fs::path kept = place_for_unsent(target_);
    std::error_code problem;
    fs::create_directories(kept.parent_path(), problem);
    if (rename(temporary_.c_str(), kept.c_str()) != 0) kept = temporary_;
    committed_ = true;
    throw BucketError(fmt::format("{}; the file is kept as '{}'", error.what(), kept.string()), error.hint());
  }
  // What an earlier failure kept is out of date now.
  unlink(place_for_unsent(target_).c_str());
}

void commit_each(const std::vector<std::function<void()>>& commits) {
  std::optional<BucketError> first;
  for (const auto& commit : commits) {
    try {
      commit();
    } catch (const BucketError& error) {
      if (first) log::warning(error.what());
      if (!first) first = error;
    }
  }
  if (first) throw BucketError(*first);
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.append(bytes);
  file.commit();
}

bool is_unfinished_file(const fs::path& path) {
  return path.filename().string().starts_with(".delta-") && path.extension() == ".partial";
}

void remove_unfinished_files(const fs::path& folder) {
  std::error_code unreachable;
  for (fs::directory_iterator entry(folder, unreachable), end; entry != end; entry.increment(unreachable)) {
    if (is_unfinished_file(entry->path())) unlink(entry->path().c_str());
  }
}

void check_output(const fs::path& path, bool overwrite) {
  if (is_bucket_url(path)) return check_object_output(path, overwrite);
  if (path.native().find("://") != std::string::npos) {
    throw Error(fmt::format("cannot write '{}': of URLs, delta writes only to s3:// and gs://", path.string()),
                "name a local file or one in a bucket");
  }
  std::error_code problem;
  const fs::file_status status = fs::status(path, problem);
  if (problem == std::errc::filename_too_long) fail_to_write(path, ENAMETOOLONG);
  const bool is_folder = fs::is_directory(status) || !path.has_filename();
  if (is_folder || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw Error(fmt::format("'{}' is {}, where a file is to be written", path.string(),
                            is_folder ? "a folder" : "a device or pipe"),
                "name a file");
  }
  if (fs::exists(status) && !overwrite) refuse_existing(path);
  fs::path folder = folder_of(path);
  while (!fs::exists(folder, problem) && folder != folder_of(folder)) folder = folder_of(folder);
  if (!fs::is_directory(folder, problem)) fail_to_write(path, ENOTDIR);
  // access() would tell root that everything is writable, so try it.
  unlink(create_temporary(folder, path).c_str());
}

}  // namespace delta
