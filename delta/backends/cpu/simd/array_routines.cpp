// ArrayRoutines, compiled once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "delta/backends/cpu/simd/array_routines.cpp"
#include <hwy/foreach_target.h>

#include "delta/backends/cpu/simd/classes-inl.h"
#include "delta/backends/cpu/simd/dispatch.h"
#include "delta/backends/cpu/simd/functions-inl.h"
#include "delta/backends/cpu/simd/taps-inl.h"
#include "delta/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE {
namespace {

void binary(ops::Binary::Kind kind, const float* left, const float* right, float* out, int64_t count) {
  using Kind = ops::Binary::Kind;
  const auto apply = [&](auto formula) DELTA_LAMBDA { map_unrolled(out, count, formula, left, right); };
  switch (kind) {
    case Kind::add: return apply([](Vector a, Vector b) DELTA_LAMBDA { return a + b; });
    case Kind::subtract: return apply([](Vector a, Vector b) DELTA_LAMBDA { return a - b; });
    case Kind::multiply: return apply([](Vector a, Vector b) DELTA_LAMBDA { return a * b; });
    case Kind::divide: return apply([](Vector a, Vector b) DELTA_LAMBDA { return a / b; });
    case Kind::maximum: return apply([](Vector a, Vector b) DELTA_LAMBDA { return hn::IfThenElse(a < b, b, a); });
    case Kind::minimum: return apply([](Vector a, Vector b) DELTA_LAMBDA { return hn::IfThenElse(a > b, b, a); });
    case Kind::greater:
      return apply([](Vector a, Vector b) DELTA_LAMBDA { return hn::IfThenElseZero(a > b, splat(1)); });
  }
}

void normalize(const float* x, Normalization normalization, float* out, int64_t count) {
  const auto apply = [&](auto finish) DELTA_LAMBDA {
    const auto formula = [&](Vector value, Vector scale, Vector shift)
                             DELTA_LAMBDA { return finish(fused(value, scale, shift)); };
    map_unrolled(out, count, formula, x, normalization.scale, normalization.shift);
  };
  if (normalization.relu) return apply([](Vector y) DELTA_LAMBDA { return rectify(y); });
  apply([](Vector y) DELTA_LAMBDA { return y; });
}

// Calls `body(at, x, gradient)`, with the incoming gradient taken through the ReLU if there is one.
template <class Body>
HWY_INLINE void for_each_gated(const float* incoming, const float* input, Normalization normalization, int64_t count,
                               Upcoming upcoming, Body body) {
  if (!normalization.relu) {
    return for_each_vector_unrolled(count, [&](auto at) DELTA_LAMBDA {
      fetch(upcoming, at.index);
      body(at, at.get(input), at.get(incoming));
    });
  }
  for_each_vector_unrolled(count, [&](auto at) DELTA_LAMBDA {
    fetch(upcoming, at.index);
    const Vector x = at.get(input);
    const Vector y = fused(x, at.get(normalization.scale), at.get(normalization.shift));
    body(at, x, hn::IfThenElseZero(y > zeros(), at.get(incoming)));
  });
}

void norm_gradient(const float* incoming, const float* input, Normalization normalization, const float* slope,
                   const float* offset, float* out, int64_t count, Upcoming upcoming) {
  for_each_gated(incoming, input, normalization, count, upcoming, [&](auto at, Vector x, Vector gradient) DELTA_LAMBDA {
    at.put(out, fused(gradient, at.get(normalization.scale), fused(x, at.get(slope), at.get(offset))));
  });
}

void add_gated(const float* incoming, const float* input, Normalization normalization, float* products, float* sums,
               int64_t count, Upcoming upcoming) {
  for_each_gated(incoming, input, normalization, count, upcoming, [&](auto at, Vector x, Vector gradient) DELTA_LAMBDA {
    at.put(products, fused(gradient, x, at.get(products)));
    at.put(sums, at.get(sums) + gradient);
  });
}

void add_deviations(const float* x, const float* pivot, float* sums, float* squares, int64_t count) {
  for_each_vector_unrolled(count, [&](auto at) DELTA_LAMBDA {
    const Vector deviation = at.get(x) - at.get(pivot);
    at.put(sums, at.get(sums) + deviation);
    at.put(squares, fused(deviation, deviation, at.get(squares)));
  });
}

constexpr hn::RebindToUnsigned<Tag> kWords;
constexpr hn::RebindToSigned<Tag> kIntegers;
using Words = hn::Vec<decltype(kWords)>;

// DropoutMask::hash, a vector at a time.
HWY_INLINE Words hash(const ops::DropoutMask& mask, Words bits) {
  for (const uint32_t key : mask.keys) {
    bits = bits + hn::Set(kWords, key);
    bits = hn::Xor(bits, hn::ShiftRight<16>(bits)) * hn::Set(kWords, ops::DropoutMask::kFirstFactor);
    bits = hn::Xor(bits, hn::ShiftRight<15>(bits)) * hn::Set(kWords, ops::DropoutMask::kSecondFactor);
    bits = hn::Xor(bits, hn::ShiftRight<16>(bits));
  }
  return bits;
}

HWY_INLINE Words counting_from(int64_t first) {
  return hn::Iota(kWords, 0) + hn::Set(kWords, static_cast<uint32_t>(first));
}

void dropout(const ops::DropoutMask& mask, float gain, uint32_t first, const float* x, float* out, int64_t count) {
  for_each_vector(count, [&](auto at) DELTA_LAMBDA {
    const Words bits = hash(mask, counting_from(first + at.index));
    const auto dropped = hn::BitCast(kIntegers, hn::ShiftRight<1>(bits)) < hn::Set(kIntegers, mask.threshold);
    at.put(out, hn::IfThenZeroElse(hn::RebindMask(kTag, dropped), at.get(x) * splat(gain)));
  });
}

void noise(const ops::DropoutMask& mask, uint32_t first, float* out, int64_t count) {
  for_each_vector(count, [&](auto at) DELTA_LAMBDA {
    const auto uniform = [&](uint32_t which) DELTA_LAMBDA {
      const Words bits = hash(mask, hn::ShiftLeft<1>(counting_from(first + at.index)) + hn::Set(kWords, which));
      const Vector whole = hn::ConvertTo(kTag, hn::BitCast(kIntegers, hn::ShiftRight<9>(bits)));
      return (whole + splat(0.5F)) * splat(ops::Noise::kUniformStep);
    };
    at.put(out, hn::Sqrt(splat(-2) * hn::Log(kTag, uniform(0))) * hn::Cos(kTag, splat(6.2831853F) * uniform(1)));
  });
}

void sgd(float momentum, bool nesterov, float rate, const float* gradient, float* velocity, float* parameter,
         int64_t count) {
  for_each_vector(count, [&](auto at) DELTA_LAMBDA {
    const Vector descent = splat(-rate) * at.get(gradient);
    const Vector speed = fused(splat(momentum), at.get(velocity), descent);
    at.put(velocity, speed);
    at.put(parameter, at.get(parameter) + (nesterov ? fused(splat(momentum), speed, descent) : speed));
  });
}

void adam(const AdamStep& given, const float* gradient, float* first, float* second, float* parameter, int64_t count) {
  const AdamStep step = given;
  for_each_vector(count, [&](auto at) DELTA_LAMBDA {
    const Vector g = at.get(gradient);
    const Vector mean = fused(splat(step.beta1), at.get(first), splat(step.complement1) * g);
    const Vector square = fused(splat(step.beta2), at.get(second), splat(step.complement2) * g * g);
    at.put(first, mean);
    at.put(second, square);
    const Vector weight = at.get(parameter);
    const Vector descent = splat(step.rate) * mean / (hn::Sqrt(square) + splat(step.epsilon));
    at.put(parameter, weight - fused(splat(step.decay), weight, descent));
  });
}

void move_pixels(const float* from, int64_t from_pitch, float* to, int64_t to_pitch, int64_t channels, bool add,
                 int64_t count) {
  for (int64_t pixel = 0; pixel < count; ++pixel, from += from_pitch, to += to_pitch) {
    if (add) {
      for_each_vector(channels, [&](auto at) DELTA_LAMBDA { at.put(to, at.get(to) + at.get(from)); });
    } else {
      cover_with_vectors(channels, [&](auto at) DELTA_LAMBDA { at.put(to, at.get(from)); });
    }
  }
}

ArrayRoutines make_array_routines() {
  return {binary,
          unary,
          unary_gradient,
          normalize,
          norm_gradient,
          add_gated,
          add_deviations,
          dropout,
          noise,
          sgd,
          adam,
          to_planes,
          from_planes,
          softmax,
          softmax_gradient,
          cross_entropy,
          cross_entropy_gradient,
          move_pixels,
          max_pool,
          max_pool_gradient,
          combine_pixels,
          spread_pixels,
          depthwise,
          depthwise_filter_gradient};
}

}  // namespace
}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace delta::cpu {

HWY_EXPORT(make_array_routines);

ArrayRoutines array_routines(const InstructionSet& set) {
  return for_instruction_set(HWY_DISPATCH_TABLE(make_array_routines), set)();
}

}  // namespace delta::cpu
#endif
