// Lets threads that finish numbered jobs in any order deliver them in order.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "delta/vm/team.h"

namespace delta::ml {

class Turns {
 public:
  // Calls `deliver` once all lower numbers, from 0, have been delivered.
  void take(int64_t number, const std::function<void()>& deliver) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return next_ == number || is_abandoned_; });
    if (is_abandoned_) throw Abandoned();
    deliver();
    ++next_;
    changed_.notify_all();
  }

  // For a thread that will not come.
  void abandon() {
    const std::lock_guard lock(mutex_);
    is_abandoned_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t next_ = 0;
  bool is_abandoned_ = false;
};

}  // namespace delta::ml
