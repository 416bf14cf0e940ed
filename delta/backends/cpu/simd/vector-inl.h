// The vector type of the instruction set being compiled, and loops whose last vector may be partial.
#if defined(DELTA_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DELTA_VECTOR_INL_H
#undef DELTA_VECTOR_INL_H
#else
#define DELTA_VECTOR_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "delta/backends/cpu/simd/routines.h"

#undef DELTA_LAMBDA
#define DELTA_LAMBDA HWY_ATTR __attribute__((always_inline))
// Arrays of vectors only become registers when the loops over them are gone.
#define DELTA_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
static_assert(kBlock % kLanes == 0);

HWY_INLINE Vector splat(float value) { return hn::Set(kTag, value); }
HWY_INLINE Vector zeros() { return hn::Zero(kTag); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(kTag, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, kTag, to); }
// a * b + c
HWY_INLINE Vector fused(Vector a, Vector b, Vector c) { return hn::MulAdd(a, b, c); }
// Unlike a maximum, this lets NaN through to where it is noticed.
HWY_INLINE Vector rectify(Vector value) { return hn::IfThenZeroElse(value < zeros(), value); }

// A position in several arrays at once.
struct WholeVector {
  int64_t index;

  HWY_INLINE Vector get(const float* array) const { return load(array + index); }
  HWY_INLINE void put(float* array, Vector value) const { store(value, array + index); }
};

// Missing lanes read as zeros.
struct PartialVector {
  int64_t index;
  int64_t count;

#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_INLINE Vector get(const float* array) const {
    float lanes[kLanes] = {};
    for (int64_t lane = 0; lane < count; ++lane) lanes[lane] = array[index + lane];
    return load(lanes);
  }
#else
  HWY_INLINE Vector get(const float* array) const {
    return hn::MaskedLoad(hn::FirstN(kTag, count), kTag, array + index);
  }
#endif
#if HWY_TARGET == HWY_AVX3
  HWY_INLINE void put(float* array, Vector value) const {
    hn::BlendedStore(value, hn::FirstN(kTag, count), kTag, array + index);
  }
#else
  // Before AVX-512, AMD's masked stores take a dozen cycles.
  HWY_INLINE void put(float* array, Vector value) const {
    float lanes[kLanes];
    store(value, lanes);
    DELTA_UNROLL
    for (int64_t size = kLanes / 2; size > 0; size /= 2) {
      const int64_t done = count & -2 * size;
      if ((count & size) != 0) __builtin_memcpy(array + index + done, lanes + done, size * sizeof(float));
    }
  }
#endif
};

template <class Body>
HWY_INLINE void for_each_vector(int64_t count, Body body, int64_t index = 0) {
  for (; index + kLanes <= count; index += kLanes) body(WholeVector{index});
  if constexpr (kLanes > 1) {
    if (index < count) body(PartialVector{index, count - index});
  }
}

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
  for_each_vector(count, body, index);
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

// A Normalization at one position. Every kernel computes it this way, so that all agree on where a ReLU is open.
struct Normalizer {
  template <class At>
  HWY_INLINE Normalizer(const Normalization& given, At at)
      : scale(given.scale != nullptr ? at.get(given.scale) : splat(1)),
        shift(given.scale != nullptr ? at.get(given.shift) : zeros()),
        floor(splat(given.relu ? 0 : -__builtin_inff())) {}

  HWY_INLINE Vector operator()(Vector x) const {
    const Vector y = fused(x, scale, shift);
    return hn::IfThenZeroElse(y < floor, y);
  }

  Vector scale;
  Vector shift;
  Vector floor;
};

}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
