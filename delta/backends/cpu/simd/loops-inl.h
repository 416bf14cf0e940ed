// Loops over arrays, a vector at a time.
#if defined(DELTA_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DELTA_LOOPS_INL_H
#undef DELTA_LOOPS_INL_H
#else
#define DELTA_LOOPS_INL_H
#endif

#include <hwy/cache_control.h>

#include "delta/backends/cpu/simd/array_routines.h"
#include "delta/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE {

template <class Formula, class... Inputs>
HWY_INLINE void map(float* out, int64_t count, Formula formula, Inputs... inputs) {
  for_each_vector(count, [&](auto at) DELTA_LAMBDA { at.put(out, formula(at.get(inputs)...)); });
}

HWY_INLINE void fetch(Upcoming upcoming, int64_t index) {
  hwy::Prefetch(upcoming[0] + index);
  hwy::Prefetch(upcoming[1] + index);
}

template <class Formula, class... Inputs>
HWY_INLINE void map_fetching(Upcoming upcoming, float* out, int64_t count, Formula formula, Inputs... inputs) {
  for_each_vector(count, [&](auto at) DELTA_LAMBDA {
    fetch(upcoming, at.index);
    at.put(out, formula(at.get(inputs)...));
  });
}

// As for_each_vector(), for a body so short that the loop's own instructions would count.
template <class Body>
HWY_INLINE void for_each_vector_unrolled(int64_t count, Body body) {
  constexpr int64_t kTogether = 4 * kLanes;
  int64_t index = 0;
  for (; index + kTogether <= count; index += kTogether) {
    DELTA_UNROLL
    for (int64_t lane = 0; lane < kTogether; lane += kLanes) body(WholeVector{index + lane});
  }
  for (; index + kLanes <= count; index += kLanes) body(WholeVector{index});
  if constexpr (kLanes > 1) {
    if (index < count) body(PartialVector{index, count - index});
  }
}

template <class Formula, class... Inputs>
HWY_INLINE void map_unrolled(float* out, int64_t count, Formula formula, Inputs... inputs) {
  for_each_vector_unrolled(count, [&](auto at) DELTA_LAMBDA { at.put(out, formula(at.get(inputs)...)); });
}

// As for_each_vector(), for work that may be done twice. The last vector overlaps the one before it, which is much
// quicker than a partial one.
template <class Body>
HWY_INLINE void cover_with_vectors(int64_t count, Body body) {
  if constexpr (kLanes > 1) {
    if (count < kLanes) return body(PartialVector{0, count});
  }
  for (int64_t index = 0; index < count - kLanes; index += kLanes) body(WholeVector{index});
  body(WholeVector{count - kLanes});
}

}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
