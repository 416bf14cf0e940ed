#include "runs/folder/run_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "runs/folder/run_files.h"
#include "runs/folder/run_record.h"

namespace delta::ml {
namespace {

// A process that was just killed holds its lock until the system has taken it apart.
constexpr int kAttempts = 20;
constexpr std::chrono::milliseconds kPause(50);

// The lock belongs to the open file, not to the process, so that closing the file elsewhere does not drop it.
struct flock whole_file() {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET};
}

}  // namespace

RunLock::RunLock(const std::filesystem::path& run_folder)
    : descriptor_(open((run_folder / kLockFileName).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666)) {
  if (descriptor_ < 0) {
    throw Error(fmt::format("cannot write in '{}': {}", run_folder.string(), std::generic_category().message(errno)),
                "use a run folder that you can write to, on a disk with room");
  }
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    struct flock lock = whole_file();
    if (fcntl(descriptor_, F_OFD_SETLK, &lock) == 0) return;
    if (errno != EAGAIN && errno != EACCES) {
      beat_in(run_folder);
      return;
    }
    std::this_thread::sleep_for(kPause);
  }
  close(descriptor_);
  throw Error(fmt::format("another process is training in '{}'", run_folder.string()),
              "wait for it or stop it, or name another folder with --output-dir");
}

void RunLock::beat_in(const std::filesystem::path& run_folder) {
  try {
    heartbeat_.emplace(run_folder, new_run_id(), "", [this, run_folder] { return is_still_in(run_folder); });
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

RunLock::~RunLock() {
  heartbeat_.reset();
  close(descriptor_);
}

bool RunLock::is_still_in(const std::filesystem::path& run_folder) const {
  struct stat held {};
  struct stat named {};
  const bool is_there = stat((run_folder / kLockFileName).c_str(), &named) == 0;
  // A file system that cannot answer just now is no reason to stop.
  if ((!is_there && errno != ENOENT) || fstat(descriptor_, &held) != 0) return true;
  return is_there && held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

void RunLock::check_still_in(const std::filesystem::path& run_folder) const {
  if (is_still_in(run_folder)) return;
  throw Error(fmt::format("the run folder '{}' was moved or removed while it was in use", run_folder.string()),
              "if it was moved, continue with --resume and its new name");
}

bool is_locked(const std::filesystem::path& run_folder) {
  const int descriptor = open((run_folder / kLockFileName).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return false;
  struct flock lock = whole_file();
  // Where that cannot be told, the run's own word stands.
  const bool is_free = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
  close(descriptor);
  return !is_free;
}

}  // namespace delta::ml
