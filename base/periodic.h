// Work that is repeated in the background.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace delta {

// The first pause comes first. Dropping the thread ends a pause at once. `work` must not throw.
inline std::jthread repeat_every(std::chrono::duration<double> pause, std::function<void()> work) {
  return std::jthread([pause, repeated = std::move(work)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any alarm;
    while (!alarm.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) repeated();
  });
}

}  // namespace delta
