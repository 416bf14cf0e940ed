// What every CPU kernel works with: threads, vectorised routines, and a share of the arena.
#pragma once

#include <algorithm>
#include <functional>

#include "base/rounding.h"
#include "delta/backends/cpu/simd/array_routines.h"
#include "delta/backends/cpu/simd/conv_routines.h"
#include "delta/vm/kernel_table.h"

namespace delta::cpu {

// Consecutive items, cut into tasks. The cut must depend on shapes alone wherever a task sums its items, or results
// would depend on the number of threads.
struct Partition {
  int64_t items = 0;
  int64_t per_task = 1;

  int64_t tasks() const { return ceil_div(items, per_task); }
  int64_t first(int64_t task) const { return task * per_task; }
  int64_t end(int64_t task) const { return std::min(items, (task + 1) * per_task); }
  int64_t count(int64_t task) const { return end(task) - first(task); }
};

// Tasks of at least 32,768 floats, which take some 10 microseconds: enough to be worth handing to another thread.
inline Partition divide_by_size(int64_t items, int64_t floats_each) { return {items, ceil_div(32768, floats_each)}; }

// The size of equal parts, as few as possible, that cover `total` and are no larger than `most` rounded up.
inline int64_t even_size(int64_t total, int64_t most, int64_t multiple = 1) {
  return round_up(ceil_div(total, ceil_div(total, std::max<int64_t>(most, 1))), multiple);
}
inline Partition divide_evenly(int64_t items, int64_t most, int64_t multiple = 1) {
  return {items, even_size(items, most, multiple)};
}

// Where the cut may not depend on the threads, this many tasks keep a large machine busy.
inline constexpr int64_t kAmpleTasks = 128;

// The rows of all images of a batch, one after another.
inline int64_t line_count(const Shape& shape) { return shape.batch() * shape.extent().rows; }
inline int64_t line_size(const Shape& shape) { return shape.extent().columns * shape.channels(); }

class Context {
 public:
  Context(int thread_count, const InstructionSet& set);

  // Calls `body(task, worker)`.
  template <class Body>
  void parallel(int64_t tasks, const Body& body) const {
    run_tasks(tasks, std::cref(body));
  }
  // Calls `body(item, worker)`.
  template <class Body>
  void for_each(const Partition& partition, const Body& body) const {
    parallel(partition.tasks(), [&](int64_t task, int worker) {
      for (int64_t item = partition.first(task); item < partition.end(task); ++item) body(item, worker);
    });
  }
  // Calls `body(first, count)` for each task's items.
  template <class Body>
  void for_ranges(const Partition& partition, const Body& body) const {
    parallel(partition.tasks(), [&](int64_t task, int) { body(partition.first(task), partition.count(task)); });
  }

  void add(const float* left, const float* right, float* out, int64_t count) const {
    arrays.binary(ops::Binary::Kind::add, left, right, out, count);
  }

  const int threads;
  const ArrayRoutines arrays;
  const ConvRoutines conv;

 private:
  void run_tasks(int64_t tasks, const std::function<void(int64_t, int)>& body) const;
};

using Request = KernelRequest<Context>;
using Kernels = KernelTable<Context>;

template <class T = float>
Scratch<T> per_worker(Request& request, int64_t elements) {
  return request.reserve<T>(elements, request.device.threads);
}

void add_elementwise_kernels(Kernels& table);
void add_class_kernels(Kernels& table);
void add_pixel_kernels(Kernels& table);
void add_depthwise_kernels(Kernels& table);

}  // namespace delta::cpu
