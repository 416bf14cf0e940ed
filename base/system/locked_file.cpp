#include "base/system/locked_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>

namespace delta {
namespace {

namespace fs = std::filesystem;

struct flock whole_file() {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET};
}

}  // namespace

std::unique_ptr<LockedFile> LockedFile::open_and_lock(const fs::path& path, int flags) {
  const int opened = open(path.c_str(), flags | O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (opened < 0) return nullptr;
  std::unique_ptr<LockedFile> file(new LockedFile(opened));
  file->path_ = path;
  // This kind of lock belongs to the open file, so that closing the file elsewhere does not drop it.
  struct flock lock = whole_file();
  file->is_exclusive_ = fcntl(opened, F_OFD_SETLK, &lock) == 0;
  // Its last holder may have removed it since it was opened.
  if (file->is_exclusive_ ? file->has_its_name().value_or(false) : errno != EAGAIN && errno != EACCES) return file;
  file.reset();
  errno = EAGAIN;
  return nullptr;
}

std::unique_ptr<LockedFile> LockedFile::take(const fs::path& path) { return open_and_lock(path, 0); }

std::unique_ptr<LockedFile> LockedFile::take_or_create(const fs::path& path) { return open_and_lock(path, O_CREAT); }

std::optional<bool> LockedFile::has_its_name() const {
  struct stat held {};
  struct stat named {};
  const bool is_there = stat(path_.c_str(), &named) == 0;
  if ((!is_there && errno != ENOENT) || fstat(descriptor(), &held) != 0) return std::nullopt;
  return is_there && held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

void LockedFile::remove() const { unlink(path_.c_str()); }

LockState lock_state(const fs::path& path) {
  const OpenFile file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return LockState::free;
  struct flock lock = whole_file();
  if (fcntl(file.descriptor(), F_OFD_GETLK, &lock) != 0) return LockState::unknown;
  return lock.l_type == F_UNLCK ? LockState::free : LockState::held;
}

bool stays_held(const fs::path& path) {
  constexpr int kAttempts = 20;
  constexpr std::chrono::milliseconds kPause(50);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (!is_held(path)) return false;
    std::this_thread::sleep_for(kPause);
  }
  return true;
}

}  // namespace delta
