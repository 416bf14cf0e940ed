#include "base/thread_pool.h"

#include <chrono>
#include <limits>
#include <utility>

#include "base/error.h"

namespace delta {
namespace {

// Gaps between a program's kernels are shorter than this, and waking a sleeping thread costs about as much.
constexpr std::chrono::microseconds kPatience{200};

// Yielding rather than spinning hands the core to a reading thread, if one is waiting for it.
void wait_for_change(const std::atomic<int>& value, int old) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (value == old && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  value.wait(old);
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  try {
    for (int worker = 1; worker < threads; ++worker) {
      ++unfinished_;
      workers_.emplace_back([this, worker] {
        if (--unfinished_ == 0) unfinished_.notify_all();
        serve(worker);
      });
    }
  } catch (const std::system_error& problem) {
    stop();
    throw Error("cannot start " + std::to_string(threads) + " threads: " + problem.what(), "lower --threads");
  }
  // A thread that is starting may hold the allocator's lock, which a child of fork() would wait for in vain.
  for (int left = unfinished_; left != 0; left = unfinished_) wait_for_change(unfinished_, left);
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::dispatch(int64_t tasks, const void* context, Call call) {
  if (tasks <= 1 || workers_.empty()) {
    for (int64_t task = 0; task < tasks; ++task) call(context, task, 0);
    return;
  }
  DELTA_ASSERT(tasks <= std::numeric_limits<int>::max() && unfinished_ == 0);
  context_ = context;
  call_ = call;
  tasks_ = tasks;
  unfinished_ = static_cast<int>(tasks);
  unclaimed_ = tasks;
  ++generation_;
  generation_.notify_all();
  take_tasks(0);
  for (int left = unfinished_; left != 0; left = unfinished_) wait_for_change(unfinished_, left);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

// A job cannot end while one of its tasks is claimed, so its fields are only read after a claim. A worker that wakes
// late therefore holds nobody up.
void ThreadPool::take_tasks(int worker) {
  for (int64_t left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    const int64_t task = tasks_ - left;
    try {
      call_(context_, task, worker);
    } catch (...) {
      const std::lock_guard lock(failure_mutex_);
      if (!failure_ || task < failed_task_) {
        failure_ = std::current_exception();
        failed_task_ = task;
      }
    }
    if (--unfinished_ == 0) unfinished_.notify_one();
    left = unclaimed_;
  }
}

void ThreadPool::serve(int worker) {
  for (int seen = generation_; !stopping_; seen = generation_) {
    take_tasks(worker);
    wait_for_change(generation_, seen);
  }
}

}  // namespace delta
