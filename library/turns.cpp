#include "library/turns.h"

#include <mutex>
#include <stop_token>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "imagery/gdal/gdal_store.h"
#include "library/include/delta/delta.h"

namespace delta {
namespace {

// Other threads use these during a call.
std::mutex control_mutex;
ProgressReceiver progress_receiver;
std::stop_source stop_of_call;

ProgressScope follow_new_call() {
  std::unique_lock lock(control_mutex);
  stop_of_call = {};
  const std::stop_token stop = stop_of_call.get_token();
  const ProgressReceiver receiver = progress_receiver;
  // A receiver that cancels takes the two locks in the other order.
  lock.unlock();
  return ProgressScope(receiver, stop);
}

}  // namespace

Failure::Failure(const std::string& message, std::string hint) : std::runtime_error(message), hint_(std::move(hint)) {}

void take_turn(const std::function<void()>& work) {
  static std::mutex turn;
  static std::once_flag started;
  const std::lock_guard lock(turn);
  const ProgressScope scope = follow_new_call();
  std::call_once(started, [] { use_object_store(imagery::gdal_object_store()); });
  try {
    work();
  } catch (const Error& error) {
    throw Failure(error.what(), error.hint());
  } catch (const Interrupted&) {
    throw Cancelled("the call was cancelled", "");
  }
}

void set_progress_handler(std::function<void(const ProgressUpdate&)> handler) {
  const std::lock_guard lock(control_mutex);
  progress_receiver = nullptr;
  if (!handler) return;
  progress_receiver = [handler](const ProgressReport& report) {
    handler({report.what, report.done, report.total, report.unit});
  };
}

void cancel() {
  const std::lock_guard lock(control_mutex);
  stop_of_call.request_stop();
}

}  // namespace delta
