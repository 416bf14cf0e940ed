#include "runs/folder/run_lock.h"

#include <fmt/core.h>

#include <cerrno>

#include "base/error.h"
#include "runs/folder/run_files.h"
#include "runs/folder/run_record.h"

namespace delta::ml {

RunLock::RunLock(const std::filesystem::path& run_folder) {
  const std::filesystem::path path = run_folder / kLockFileName;
  stays_held(path);  // gives a process that was just killed the time to let go
  file_ = LockedFile::take_or_create(path);
  if (!file_ && errno == EAGAIN) {
    throw Error(fmt::format("another process is training in '{}'", run_folder.string()),
                "wait for it or stop it, or name another folder with --output-dir");
  }
  if (!file_) {
    throw Error(fmt::format("cannot write in '{}': {}", run_folder.string(), errno_text()),
                "use a run folder that you can write to, on a disk with room");
  }
  if (!file_->is_exclusive())
    heartbeat_.emplace(run_folder, new_run_id(), "",
                       [file = file_.get()] { return file->has_its_name().value_or(true); });
}

void RunLock::check_still_in(const std::filesystem::path& run_folder) const {
  // A file system that cannot answer just now is no reason to stop.
  if (file_->has_its_name().value_or(true)) return;
  throw Error(fmt::format("the run folder '{}' was moved or removed while it was in use", run_folder.string()),
              "if it was moved, continue with --resume and its new name");
}

// Where that cannot be told, the run's own word stands.
bool is_locked(const std::filesystem::path& run_folder) {
  return lock_state(run_folder / kLockFileName) != LockState::free;
}

}  // namespace delta::ml
