// The process's threads for the work around a network: decoding, preprocessing, choosing classes and compressing.
// Unlike a ThreadPool, they serve any number of callers at once, and sleep as soon as they are idle.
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

}  // namespace delta
