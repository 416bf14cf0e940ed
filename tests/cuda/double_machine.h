// What the files of the double's runtime share: its memory, and the one lock under which all of it runs.
#pragma once

#include <map>
#include <mutex>

#include "tests/cuda/double.h"

namespace delta::testing {

struct Block {
  int64_t bytes = 0;
  int device = 0;
};
using Blocks = std::map<const std::byte*, Block>;

struct Machine {
  std::recursive_mutex mutex;
  std::byte* base = nullptr;
  int64_t top = 0;
  Blocks device;
  Blocks pinned;

  void allow_access(bool is_allowed) const;
};
Machine& machine();
inline std::unique_lock<std::recursive_mutex> lock_machine() { return std::unique_lock(machine().mutex); }

// The calling thread's.
int& current_device();
bool is_recording();
// Does all that the current device's streams have been given. It takes the lock itself.
void finish_device();

// As enqueue(), for work that waits for other devices. `wait` runs between the other two, without the lock.
void enqueue_exchange(cudaStream_t stream, std::function<void()> before, std::function<void()> wait,
                      std::function<void()> after);

}  // namespace delta::testing
