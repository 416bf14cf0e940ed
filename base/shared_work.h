// The process's pool of threads. It runs the engine's kernels, and the work around them: decoding, preprocessing,
// choosing classes and compressing. It serves any number of callers at once, and each caller works on its own tasks
// too.
#pragma once

#include <cstdint>
#include <functional>

namespace delta {

// How many threads may work for one caller, itself included; 1 until it is set. They start when first needed.
void set_sharing_threads(int threads);
int sharing_threads();

// Calls `body(task)` for every task below `tasks`, which start in order, and returns when all have ended. Once a task
// has thrown no more start, and the lowest one's exception is rethrown. Any thread may call it, also within a task.
void share_out(int64_t tasks, const std::function<void(int64_t)>& body);

// The same for the ranges [first, end) of `grain` items that make up `items`, so the division ignores the threads.
void share_out_ranges(int64_t items, int64_t grain, const std::function<void(int64_t first, int64_t end)>& body);

// Says that those tasks will spend their time waiting, for a network or for their turn at a decoder. From then on they
// get further threads, which leaves the pool's own free to compute.
void expect_waiting_tasks();

// For kernels: as share_out(), on at most `threads` threads. No two tasks have the same `worker` at once, and it is
// below `threads`. It is left to chance, so only scratch space may depend on it. Allocates nothing.
void share_out_among(int threads, int64_t tasks, const std::function<void(int64_t task, int worker)>& body);
// Starts them ahead of that. Throws Error if the system refuses.
void start_threads(int threads);

}  // namespace delta
