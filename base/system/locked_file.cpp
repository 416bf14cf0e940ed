#include "base/system/locked_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

namespace delta {
namespace {

namespace fs = std::filesystem;

struct flock whole_file() {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET};
}

bool still_has_name(int descriptor, const fs::path& path) {
  struct stat held {};
  struct stat named {};
  return fstat(descriptor, &held) == 0 && stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino;
}

}  // namespace

LockedFile::LockedFile(fs::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

LockedFile::~LockedFile() { close(descriptor_); }

std::unique_ptr<LockedFile> LockedFile::open_and_lock(const fs::path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) return nullptr;
  std::unique_ptr<LockedFile> file(new LockedFile(path, descriptor));
  // This kind of lock belongs to the open file, so that closing the file elsewhere does not drop it.
  struct flock lock = whole_file();
  file->is_exclusive_ = fcntl(descriptor, F_OFD_SETLK, &lock) == 0;
  // Its last holder may have removed it since it was opened.
  if (file->is_exclusive_ ? still_has_name(descriptor, path) : errno != EAGAIN && errno != EACCES) return file;
  file.reset();
  errno = EAGAIN;
  return nullptr;
}

std::unique_ptr<LockedFile> LockedFile::take(const fs::path& path) { return open_and_lock(path, 0); }

std::unique_ptr<LockedFile> LockedFile::take_or_create(const fs::path& path) { return open_and_lock(path, O_CREAT); }

bool LockedFile::append(std::string_view bytes) { return write_all(descriptor_, bytes); }

bool LockedFile::truncate(int64_t bytes) { return ftruncate(descriptor_, bytes) == 0; }

bool LockedFile::sync() { return fsync(descriptor_) == 0; }

void LockedFile::remove() { unlink(path_.c_str()); }

bool is_held(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return false;
  struct flock lock = whole_file();
  const bool is_locked = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(descriptor);
  return is_locked;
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

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

}  // namespace delta
