// Fills reused buffers on a thread of its own, ahead of the thread that uses them.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace delta::ml {

template <class Item>
class ReadAhead {
 public:
  // `fill` is called again and again, until it returns false for the end. `depth` items exist, the user's included.
  ReadAhead(int depth, std::function<bool(Item&)> fill)
      : items_(depth), fill_(std::move(fill)), thread_([this] { produce(); }) {}

  ~ReadAhead() {
    update([this] { stopping_ = true; });
    thread_.join();
  }

  // The next item, which is good until the next call; null at the end. Rethrows what `fill` threw in its place.
  Item* next() {
    update([this] { released_ = taken_; });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return filled_ > taken_ || ended_; });
    if (filled_ > taken_) return &items_[taken_++ % items_.size()];
    if (failure_) std::rethrow_exception(failure_);
    return nullptr;
  }

  // What next() will give, if it is ready.
  const Item* upcoming() {
    const std::lock_guard lock(mutex_);
    return filled_ > taken_ ? &items_[taken_ % items_.size()] : nullptr;
  }

 private:
  template <class Change>
  void update(Change change) {
    const std::lock_guard lock(mutex_);
    change();
    changed_.notify_all();
  }

  bool wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return filled_ - released_ < items_.size() || stopping_; });
    return !stopping_;
  }

  void produce() {
    try {
      while (wait_for_room() && fill_(items_[filled_ % items_.size()])) update([this] { ++filled_; });
    } catch (...) {
      update([this] { failure_ = std::current_exception(); });
    }
    update([this] { ended_ = true; });
  }

  std::vector<Item> items_;
  std::function<bool(Item&)> fill_;
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t filled_ = 0;
  uint64_t taken_ = 0;
  uint64_t released_ = 0;
  bool ended_ = false;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;  // last, as it uses all the others
};

}  // namespace delta::ml
