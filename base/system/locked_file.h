// A file that one process holds while it lives. The lock tells a live run's files from what a dead one has left.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

namespace delta {

class LockedFile {
 public:
  // Null if the file is absent, cannot be written, or is held.
  static std::unique_ptr<LockedFile> take(const std::filesystem::path& path);
  // The same, but an absent file is created. If that fails, errno says why; it is EAGAIN for a file that is held.
  static std::unique_ptr<LockedFile> take_or_create(const std::filesystem::path& path);

  ~LockedFile();
  LockedFile(const LockedFile&) = delete;
  LockedFile& operator=(const LockedFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  // False on a file system without locks, where anyone can take the file.
  bool is_exclusive() const { return is_exclusive_; }

  // These give false, with errno set, if they fail.
  bool append(std::string_view bytes);
  bool truncate(int64_t bytes);
  bool sync();

  void remove();

 private:
  LockedFile(std::filesystem::path path, int descriptor);
  static std::unique_ptr<LockedFile> open_and_lock(const std::filesystem::path& path, int flags);

  std::filesystem::path path_;
  int descriptor_;
  bool is_exclusive_ = false;
};

bool is_held(const std::filesystem::path& path);
// Waits up to a second, since a process that was just killed holds its locks until the system has taken it apart.
bool stays_held(const std::filesystem::path& path);

// False, with errno set, if it fails.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace delta
