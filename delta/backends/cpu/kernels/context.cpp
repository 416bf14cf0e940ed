#include "delta/backends/cpu/kernels/context.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace delta::cpu {

#if defined(__x86_64__)
DenormalsFlushed::DenormalsFlushed() : saved_(_mm_getcsr()) {
  constexpr unsigned kFlushResultsAndOperands = 0x8040;
  _mm_setcsr(saved_ | kFlushResultsAndOperands);
}
DenormalsFlushed::~DenormalsFlushed() { _mm_setcsr(saved_); }
#else
// Arm's cores handle denormals at full speed.
DenormalsFlushed::DenormalsFlushed() = default;
DenormalsFlushed::~DenormalsFlushed() = default;
#endif

}  // namespace delta::cpu
