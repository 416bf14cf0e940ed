#include "delta/backends/cpu/context.h"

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

Kernel KernelTable::plan(const Operation& op, const Request& request) const {
  for (const Types* types : {&request.inputs, &request.outputs}) {
    for (const TensorType& type : *types) {
      if (type.dtype == DType::f64) throw Error("the CPU backend has no double precision", "use the reference backend");
    }
  }
  const auto found = planners_.find(op.name());
  if (found == planners_.end()) throw Error("the CPU backend has no kernel for '" + std::string(op.name()) + "'");
  return found->second(op, request);
}

}  // namespace delta::cpu
