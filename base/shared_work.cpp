#include "base/shared_work.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/rounding.h"

namespace delta {
namespace {

std::atomic<int> thread_limit = 1;

struct Job {
  const std::function<void(int64_t)>& body;
  int64_t tasks;
  int64_t started = 0;
  int running = 0;
  std::exception_ptr failure;
  int64_t failed_task = 0;
  std::condition_variable idle;
};

// Tasks take a good part of a millisecond or more, so one lock can guard all jobs.
class Helpers {
 public:
  void run(Job& job) {
    std::unique_lock lock(mutex_);
    const int64_t wanted = std::min<int64_t>(job.tasks, thread_limit) - 1;
    start_threads(wanted);
    open_jobs_.push_back(&job);
    for (int64_t helper = 0; helper < wanted; ++helper) has_work_.notify_one();
    while (job.started < job.tasks) take_task(job, lock);
    job.idle.wait(lock, [&] { return job.running == 0; });
    if (job.failure) std::rethrow_exception(job.failure);
  }

 private:
  void start_threads(int64_t wanted) {
    try {
      for (; threads_ < wanted; ++threads_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // The caller does what no helper takes.
    }
    // As in ThreadPool, none may still be starting when the caller goes on to fork().
    for (int64_t seen = running_threads_; seen < threads_; seen = running_threads_) running_threads_.wait(seen);
  }

  // The newest job first: it is often part of an older one's task, or has the network waiting for it.
  [[noreturn]] void serve() {
    ++running_threads_;
    running_threads_.notify_all();
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [this] { return !open_jobs_.empty(); });
      take_task(*open_jobs_.back(), lock);
    }
  }

  void take_task(Job& job, std::unique_lock<std::mutex>& lock) {
    const int64_t task = job.started++;
    if (job.started == job.tasks) std::erase(open_jobs_, &job);
    ++job.running;
    lock.unlock();
    std::exception_ptr failure;
    try {
      job.body(task);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure && (!job.failure || task < job.failed_task)) {
      job.failure = std::move(failure);
      job.failed_task = task;
      job.started = job.tasks;
      std::erase(open_jobs_, &job);
    }
    if (--job.running == 0) job.idle.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::vector<Job*> open_jobs_;  // those with tasks that have not started
  int64_t threads_ = 0;
  std::atomic<int64_t> running_threads_ = 0;
};

}  // namespace

void set_sharing_threads(int threads) { thread_limit = threads; }

int sharing_threads() { return thread_limit; }

void share_out(int64_t tasks, const std::function<void(int64_t)>& body) {
  if (tasks <= 1 || thread_limit == 1) {
    for (int64_t task = 0; task < tasks; ++task) body(task);
    return;
  }
  // Never destroyed: a thread that ended during exit would free its part of libraries that have shut down.
  static Helpers& helpers = *new Helpers;
  Job job{body, tasks};
  helpers.run(job);
}

void share_out_ranges(int64_t items, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  share_out(ceil_div(items, grain), [&](int64_t task) { body(task * grain, std::min(items, (task + 1) * grain)); });
}

}  // namespace delta
