#include "delta/backends/cpu/kernels/context.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "base/shared_work.h"

namespace delta::cpu {

Context::Context(int thread_count, const InstructionSet& set)
    : threads(thread_count), arrays(array_routines(set)), conv(conv_routines(set)) {
  start_threads(threads);
}

void Context::run_tasks(int64_t tasks, const std::function<void(int64_t, int)>& body) const {
  share_out_among(threads, tasks, [&body](int64_t task, int worker) {
#if defined(__x86_64__)
    // Denormal numbers are a hundred times slower on x86, though not on Arm, and decaying moments are full of them.
    constexpr unsigned kFlushResultsAndOperands = 0x8040;
    const struct Restorer {
      unsigned saved = _mm_getcsr();
      ~Restorer() { _mm_setcsr(saved); }
    } mode;
    _mm_setcsr(mode.saved | kFlushResultsAndOperands);
#endif
    body(task, worker);
  });
}

}  // namespace delta::cpu
