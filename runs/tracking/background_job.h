// Repeats a piece of work on a thread of its own: whenever it is asked to, and after a pause whenever it fails.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace delta::ml {

class BackgroundJob {
 public:
  // Does not throw. After a failure it gives the least pause before the next try, in seconds.
  using Work = std::function<std::optional<double>()>;

  // Begins with one round.
  explicit BackgroundJob(Work work);
  ~BackgroundJob();
  BackgroundJob(const BackgroundJob&) = delete;
  BackgroundJob& operator=(const BackgroundJob&) = delete;

  // Requests that come during a round or a pause make one more round.
  void request();
  // Waits for the round in progress, and begins no other.
  void stop();

 private:
  void run();

  Work work_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool requested_ = true;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace delta::ml
