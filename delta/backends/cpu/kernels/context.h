// What every CPU kernel works with: threads, vectorised routines, and a share of the arena.
#pragma once

#include <algorithm>

#include "base/rounding.h"
#include "base/thread_pool.h"
#include "delta/backends/cpu/simd/array_routines.h"
#include "delta/backends/cpu/simd/conv_routines.h"
#include "delta/vm/kernel_table.h"

namespace delta::cpu {

// Denormal numbers are a hundred times slower on x86, and decaying optimizer moments are full of them.
class DenormalsFlushed {
 public:
  DenormalsFlushed();
  ~DenormalsFlushed();
  DenormalsFlushed(const DenormalsFlushed&) = delete;
  DenormalsFlushed& operator=(const DenormalsFlushed&) = delete;

 private:
  uint64_t saved_ = 0;
};

// Consecutive items, cut into tasks. The cut must depend on shapes alone wherever a task sums its items, or results
// would depend on the number of threads.
struct Division {
  int64_t items = 0;
  int64_t per_task = 1;

  int64_t tasks() const { return ceil_div(items, per_task); }
  int64_t first(int64_t task) const { return task * per_task; }
  int64_t end(int64_t task) const { return std::min(items, (task + 1) * per_task); }
};

// Tasks of at least 32,768 floats, which take some 10 microseconds: enough to be worth handing to another thread.
inline Division divide_by_size(int64_t items, int64_t floats_each) { return {items, ceil_div(32768, floats_each)}; }

// As few tasks as `most_each` allows, and of about one size.
inline Division divide_evenly(int64_t items, int64_t most_each) {
  return {items, ceil_div(items, ceil_div(items, most_each))};
}

// Where the cut may not depend on the threads, this many tasks keep a large machine busy.
inline constexpr int64_t kAmpleTasks = 128;

// The rows of all images of a batch, one after another.
inline int64_t line_count(const Shape& shape) { return shape.batch() * shape.extent().rows; }
inline int64_t line_size(const Shape& shape) { return shape.extent().columns * shape.channels(); }

struct Context {
  Context(int threads, const InstructionSet& set)
      : pool(threads), arrays(array_routines(set)), conv(conv_routines(set)) {}

  // Calls `body(task, worker)`.
  template <class Body>
  void parallel(int64_t tasks, const Body& body) {
    pool.run(tasks, [&](int64_t task, int worker) {
      const DenormalsFlushed flushed;
      body(task, worker);
    });
  }

  // Calls `body(item, worker)`.
  template <class Body>
  void for_each(const Division& division, const Body& body) {
    parallel(division.tasks(), [&](int64_t task, int worker) {
      for (int64_t item = division.first(task); item < division.end(task); ++item) body(item, worker);
    });
  }

  ThreadPool pool;
  const ArrayRoutines arrays;
  const ConvRoutines conv;
};

// Equal arrays in a kernel's workspace: one for each worker, or for each task, or just one.
template <class T>
struct Scratch {
  int64_t offset = 0;
  int64_t pitch = 0;

  T* operator()(const KernelCall& call, int64_t index = 0) const {
    return reinterpret_cast<T*>(call.workspace + offset + index * pitch);
  }
};

class Workspace {
 public:
  template <class T = float>
  Scratch<T> reserve(int64_t elements, int64_t copies = 1) {
    const Scratch<T> scratch{bytes_, round_up(elements * static_cast<int64_t>(sizeof(T)), kAlignment)};
    bytes_ += scratch.pitch * copies;
    return scratch;
  }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

// What a kernel is planned for.
struct Request {
  Context& context;
  const Types& inputs;
  const Types& outputs;
};

using KernelTable = PlannerTable<Request>;

void add_elementwise_kernels(KernelTable& table);
void add_class_kernels(KernelTable& table);
void add_pixel_kernels(KernelTable& table);
void add_remap_kernel(KernelTable& table);
void add_depthwise_kernels(KernelTable& table);
void add_conv_kernels(KernelTable& table);

}  // namespace delta::cpu
