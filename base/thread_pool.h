// A fixed set of threads that share out numbered tasks.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace delta {

class ThreadPool {
 public:
  // The calling thread counts as one of `threads`.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  // Calls `body(task, worker)` for every task below `tasks`, and returns when all have ended. Which worker takes a
  // task is left to chance, so only scratch space may depend on it. If tasks throw, the lowest one's exception is
  // rethrown. Allocates nothing. One thread at a time may call it, and never from within a task.
  template <class Body>
  void run(int64_t tasks, const Body& body) {
    dispatch(tasks, &body,
             [](const void* context, int64_t task, int worker) { (*static_cast<const Body*>(context))(task, worker); });
  }

 private:
  using Call = void (*)(const void*, int64_t, int);

  void dispatch(int64_t tasks, const void* context, Call call);
  void take_tasks(int worker);
  void serve(int worker);
  void stop();

  std::vector<std::thread> workers_;
  const void* context_ = nullptr;
  Call call_ = nullptr;
  int64_t tasks_ = 0;
  std::atomic<int64_t> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<int> generation_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  int64_t failed_task_ = 0;
};

}  // namespace delta
