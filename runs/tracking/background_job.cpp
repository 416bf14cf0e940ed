#include "runs/tracking/background_job.h"

#include <algorithm>
#include <chrono>

namespace delta::ml {
namespace {

// In seconds. Pauses double from the first to the longest, and the work may ask for more.
constexpr double kFirstPause = 1;
constexpr double kLongestPause = 30;
constexpr double kLongestAskedPause = 600;

}  // namespace

BackgroundJob::BackgroundJob(Work work) : work_(std::move(work)), thread_([this] { run(); }) {}

BackgroundJob::~BackgroundJob() { stop(); }

void BackgroundJob::request() {
  const std::lock_guard lock(mutex_);
  requested_ = true;
  changed_.notify_one();
}

void BackgroundJob::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

void BackgroundJob::run() {
  double pause = kFirstPause;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return requested_ || stopping_; });
    if (stopping_) return;
    requested_ = false;
    lock.unlock();
    const std::optional<double> asked = work_();
    lock.lock();
    if (asked) {
      requested_ = true;
      const std::chrono::duration<double> seconds(std::clamp(*asked, pause, kLongestAskedPause));
      changed_.wait_for(lock, seconds, [&] { return stopping_; });
    }
    pause = asked ? std::min(2 * pause, kLongestPause) : kFirstPause;
  }
}

}  // namespace delta::ml
