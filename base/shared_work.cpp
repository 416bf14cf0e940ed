#include "base/shared_work.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/rounding.h"

namespace delta {
namespace {

using TaskBody = std::function<void(int64_t, int)>;
using std::chrono::microseconds;

// Gaps between a program's kernels are shorter than this, and waking a sleeping thread costs about as much.
constexpr microseconds kKernelGap{200};

// Yielding rather than spinning hands the core to any thread that has work.
void wait_for_change(const std::atomic<int>& value, int old, microseconds before_sleeping) {
  const auto deadline = std::chrono::steady_clock::now() + before_sleeping;
  while (value == old && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  value.wait(old);
}

// One caller's tasks. A job cannot end while one of them is claimed, so its plain fields are only read after a claim.
// A worker that comes late therefore holds nobody up, and no lock is needed.
struct alignas(64) Job {
  struct alignas(8) Offer {
    int unclaimed;  // tasks
    int threads;    // only workers below this number may claim one
  };

  void take_tasks(int worker) {
    for (Offer seen = offer; seen.unclaimed > 0 && worker < seen.threads;) {
      if (!offer.compare_exchange_weak(seen, {seen.unclaimed - 1, seen.threads})) continue;
      attempt(tasks - seen.unclaimed, worker);
      if (--unfinished == 0) unfinished.notify_all();
      seen = offer;
    }
  }

  void attempt(int task, int worker) {
    try {
      if (task < failed_task) (*body)(task, worker);
    } catch (...) {
      const std::lock_guard lock(failure_mutex);
      if (task > failed_task) return;
      failure = std::current_exception();
      failed_task = task;
    }
  }

  std::atomic<bool> is_in_use = false;
  std::atomic<Offer> offer{};
  std::atomic<int> unfinished = 0;
  std::atomic<int> failed_task = 0;  // `tasks` while there is none
  int tasks = 0;
  const TaskBody* body = nullptr;
  std::mutex failure_mutex;
  std::exception_ptr failure;
};

class Pool {
 public:
  explicit Pool(microseconds before_sleeping) : before_sleeping_(before_sleeping) {}

  // Each caller is worker 0 of its own job. Gives the system's reason if a thread does not start.
  std::error_code grow_to(int threads) {
    if (threads <= in_service_) return {};
    const std::lock_guard lock(growing_);
    std::error_code refusal;
    try {
      for (; started_ < threads; ++started_) std::thread([this, worker = started_] { serve(worker); }).detach();
    } catch (const std::system_error& problem) {
      refusal = problem.code();
    }
    // A thread that is starting may hold the allocator's lock, which a child of fork() would wait for in vain.
    for (int seen = running_; seen < started_; seen = running_) running_.wait(seen);
    in_service_ = std::max<int>(in_service_, std::min(threads, started_));
    in_service_.notify_all();
    return refusal;
  }
  // The others sleep until they are needed again.
  void shrink_to(int threads) { in_service_ = std::min<int>(in_service_, threads); }

  void run(int threads, int64_t tasks, const TaskBody& body) {
    DELTA_ASSERT(std::in_range<int>(tasks));
    Job* job = threads > 1 && tasks > 1 ? free_job() : nullptr;
    if (job == nullptr) {
      for (int64_t task = 0; task < tasks; ++task) body(task, 0);
      return;
    }
    grow_to(threads);  // The caller does what no worker takes.
    job->body = &body;
    job->failed_task = job->unfinished = job->tasks = static_cast<int>(tasks);
    job->offer = {job->tasks, threads};
    ++jobs_offered_;
    jobs_offered_.notify_all();
    job->take_tasks(0);
    for (int left = job->unfinished; left != 0; left = job->unfinished) {
      wait_for_change(job->unfinished, left, before_sleeping_);
    }
    const std::exception_ptr failure = std::exchange(job->failure, nullptr);
    job->is_in_use = false;
    if (failure) std::rethrow_exception(failure);
  }

 private:
  // Null if there are so many callers that they keep the cores busy by themselves.
  Job* free_job() {
    for (Job& job : jobs_) {
      if (!job.is_in_use && !job.is_in_use.exchange(true)) return &job;
    }
    return nullptr;
  }

  // Later jobs first: they are often part of an earlier one's task.
  [[noreturn]] void serve(int worker) {
    ++running_;
    running_.notify_all();
    while (true) {
      for (int wanted = in_service_; wanted <= worker; wanted = in_service_) in_service_.wait(wanted);
      const int seen = jobs_offered_;
      for (auto job = jobs_.rbegin(); job != jobs_.rend(); ++job) job->take_tasks(worker);
      wait_for_change(jobs_offered_, seen, before_sleeping_);
    }
  }

  std::array<Job, 64> jobs_;
  std::atomic<int> jobs_offered_ = 0;
  microseconds before_sleeping_;
  std::mutex growing_;
  // These count threads, the caller included.
  int started_ = 1;
  std::atomic<int> running_ = 1;     // have reached serve()
  std::atomic<int> in_service_ = 1;  // look for tasks
};

// Never destroyed: a thread that ended during exit would free its part of libraries that have shut down.
Pool& computing_pool() {
  static Pool& pool = *new Pool(kKernelGap);
  return pool;
}

// Takes over share_out() after expect_waiting_tasks(), so that tasks which block do not hold the kernels' threads.
Pool& waiting_pool() {
  static Pool& pool = *new Pool(microseconds{0});
  return pool;
}

std::atomic<int> thread_limit = 1;
std::atomic<bool> tasks_wait = false;

}  // namespace

void set_sharing_threads(int threads) {
  thread_limit = threads;
  computing_pool().shrink_to(threads);
}

int sharing_threads() { return thread_limit; }
void expect_waiting_tasks() { tasks_wait = true; }

void share_out(int64_t tasks, const std::function<void(int64_t)>& body) {
  Pool& pool = tasks_wait ? waiting_pool() : computing_pool();
  pool.run(thread_limit, tasks, [&](int64_t task, int) { body(task); });
}

void share_out_ranges(int64_t items, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  share_out(ceil_div(items, grain), [&](int64_t task) { body(task * grain, std::min(items, (task + 1) * grain)); });
}

void share_out_among(int threads, int64_t tasks, const TaskBody& body) { computing_pool().run(threads, tasks, body); }

void start_threads(int threads) {
  if (const std::error_code refusal = computing_pool().grow_to(threads)) {
    throw Error("cannot start " + std::to_string(threads) + " threads: " + refusal.message(), "lower --threads");
  }
}

}  // namespace delta
