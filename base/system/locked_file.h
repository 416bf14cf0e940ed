// A file that one process holds while it lives. The lock tells a live run's files from what a dead one has left.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/system/file.h"

namespace delta {

class LockedFile : public OpenFile {
 public:
  // Null if the file is absent, cannot be written, or is held.
  static std::unique_ptr<LockedFile> take(const std::filesystem::path& path);
  // The same, but an absent file is created. If that fails, errno says why; it is EAGAIN for a file that is held.
  static std::unique_ptr<LockedFile> take_or_create(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  // False on a file system without locks, where anyone can take the file.
  bool is_exclusive() const { return is_exclusive_; }
  // Whether path() still leads to this file. Unset if the file system cannot answer just now.
  std::optional<bool> has_its_name() const;

  void remove() const;

 private:
  explicit LockedFile(int opened) : OpenFile(opened) {}
  static std::unique_ptr<LockedFile> open_and_lock(const std::filesystem::path& path, int flags);

  std::filesystem::path path_;
  bool is_exclusive_ = false;
};

// Only looks, so it never makes a process that wants the lock fail.
enum class LockState { free, held, unknown };
LockState lock_state(const std::filesystem::path& path);
inline bool is_held(const std::filesystem::path& path) { return lock_state(path) == LockState::held; }
// Waits up to a second, since a process that was just killed holds its locks until the system has taken it apart.
bool stays_held(const std::filesystem::path& path);

}  // namespace delta
