#include "runs/folder/run_lock.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <sstream>
#include <utility>

#include "base/environment.h"
#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/periodic.h"
#include "base/wording.h"
#include "runs/folder/run_files.h"
#include "runs/folder/run_record.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr const char* kLeaseVariable = "DELTA_RUN_LEASE";
constexpr double kLongestLease = 3600;
// So many must be missed in a row, since one request may be slow.
constexpr int kBeatsInLease = 6;
// Machines' clocks are trusted to agree within this.
constexpr Seconds kClockError(600);
constexpr Seconds kWatchingPause(0.25);

struct Beat {
  std::string owner;
  double unix_time = 0;
  double lease_seconds = 0;

  bool operator==(const Beat&) const = default;
};

double unix_time_now() { return Seconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

double own_lease_seconds() {
  const std::string text = environment_variable(kLeaseVariable, "30");
  double seconds = 0;
  if (std::istringstream number(text); number >> seconds && number.eof() && seconds >= 1 && seconds <= kLongestLease)
    return seconds;
  throw Error(fmt::format("{} must be from 1 to {} seconds, but is '{}'", kLeaseVariable, kLongestLease, text),
              "set it as in 120");
}

std::optional<Beat> last_beat(const fs::path& file) {
  constexpr int64_t kMostBytes = 200;
  Beat beat;
  if (!(std::istringstream(first_bytes_of(file, kMostBytes)) >> beat.owner >> beat.unix_time >> beat.lease_seconds))
    return std::nullopt;
  beat.lease_seconds = std::clamp(beat.lease_seconds, 0.0, kLongestLease);
  return beat;
}

bool is_long_past(const Beat& beat) {
  return unix_time_now() - beat.unix_time > beat.lease_seconds + kClockError.count();
}

void wait_for_silence(const fs::path& file, const std::string& dead_owner) {
  const std::optional<Beat> first = last_beat(file);
  if (!first || first->owner == dead_owner || is_long_past(*first)) return;
  const std::string run = file.parent_path().string();
  log::note(fmt::format("Waiting up to {} to learn whether the last job in {} is still at work [{}]",
                        format_duration(first->lease_seconds), run, kLeaseVariable));
  const Clock::time_point start = Clock::now();
  for (bool is_over = false; !is_over;) {
    std::this_thread::sleep_for(kWatchingPause);
    throw_if_interrupted();
    // The last look must begin after the lease, however long a request takes.
    is_over = Clock::now() - start > Seconds(first->lease_seconds);
    const std::optional<Beat> latest = last_beat(file);
    if (!latest) return;
    if (latest == first) continue;
    throw Error(fmt::format("another job is training in '{}'", run),
                "wait for it or stop it, or name another folder with --output-dir");
  }
}

}  // namespace

Heartbeat::Heartbeat(const fs::path& run_folder, std::string owner, const std::string& dead_owner,
                     std::function<bool()> is_ours)
    : file_(run_folder / kHeartbeatFileName), owner_(std::move(owner)), lease_seconds_(own_lease_seconds()) {
  wait_for_silence(file_, dead_owner);
  beat();
  beating_ = repeat_every(Seconds(lease_seconds_ / kBeatsInLease), [this, may_beat = std::move(is_ours)] {
    try {
      if (may_beat()) beat();
    } catch (const std::exception& error) {
      // The run meets the same fault when it next saves.
      log::verbose(error.what());
    }
  });
}

Heartbeat::~Heartbeat() {
  beating_ = {};
  try {
    if (const std::optional<Beat> last = last_beat(file_); last && last->owner == owner_) remove_file(file_);
  } catch (const std::exception& error) {
    log::verbose(error.what());
  }
}

void Heartbeat::beat() const {
  write_file(file_, fmt::format("{} {:.3f} {}\n", owner_, unix_time_now(), lease_seconds_));
}

bool has_stopped_heartbeat(const fs::path& run_folder) {
  const std::optional<Beat> last = last_beat(run_folder / kHeartbeatFileName);
  return last && is_long_past(*last);
}

RunLock::RunLock(const fs::path& run_folder) {
  const fs::path path = run_folder / kLockFileName;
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

void RunLock::check_still_in(const fs::path& run_folder) const {
  // A file system that cannot answer just now is no reason to stop.
  if (file_->has_its_name().value_or(true)) return;
  throw Error(fmt::format("the run folder '{}' was moved or removed while it was in use", run_folder.string()),
              "if it was moved, continue with --resume and its new name");
}

// Where that cannot be told, the run's own word stands.
bool is_locked(const fs::path& run_folder) { return lock_state(run_folder / kLockFileName) != LockState::free; }

}  // namespace delta::ml
