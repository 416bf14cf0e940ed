// Functions of one element, and their gradients.
#if defined(DELTA_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DELTA_FUNCTIONS_INL_H
#undef DELTA_FUNCTIONS_INL_H
#else
#define DELTA_FUNCTIONS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include "delta/backends/cpu/simd/array_routines.h"
#include "delta/backends/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace delta::cpu::HWY_NAMESPACE {

// Highway's functions turn NaN into numbers.
HWY_INLINE Vector keeping_nan(Vector x, Vector result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

// e^x as scale * (1 + rest), where the scale is a power of two, to within 5e-7. It is 0 below -88. It stops growing at
// 80, beyond which it would soon overflow. NaN gives any number.
struct Exponential {
  HWY_INLINE explicit Exponential(Vector given) {
    const Vector x = hn::Min(hn::Max(given, splat(-88)), splat(80));
    // Adding this rounds to a whole number, and leaves that in the lowest bits, biased as a float's exponent is.
    const Vector rounder = splat(0x1.8p23F + 127);
    const Vector biased = fused(x, splat(1.44269504F), rounder);
    const Vector power = biased - rounder;
    const Vector small = fused(power, splat(-0.693147182F), x);
    // (e^small - 1) / small is interpolated at Chebyshev's nodes. Its halves are apart, to shorten the chain.
    const Vector square = small * small;
    const Vector low = fused(small, splat(0.16666577F), splat(0.499993721F));
    const Vector high = fused(small, splat(0.00836317307F), splat(0.0418756445F));
    rest = fused(square, fused(square, high, low), small);
    scale = hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), biased)));
  }

  HWY_INLINE Vector plus(float term) const { return fused(scale, rest, scale + splat(term)); }

  Vector scale;
  Vector rest;
};

HWY_INLINE Vector exponential(Vector x) {
  const Exponential parts(x);
  return keeping_nan(x, fused(parts.scale, parts.rest, parts.scale));
}

// It goes on to infinity. The second factor is exactly 1 up to 80.
HWY_INLINE Vector unbounded_exponential(Vector x) {
  return exponential(x) * exponential(hn::Max(x - splat(80), splat(0)));
}

HWY_INLINE Vector logarithm(Vector x) {
  const Vector otherwise = hn::IfThenElse(x == zeros(), splat(-__builtin_inff()), splat(__builtin_nanf("")));
  return hn::IfThenElse(x > zeros(), hn::Log(kTag, x), otherwise);
}

HWY_INLINE Vector power(Vector x, float exponent) {
  return hn::IfThenElse(x == zeros(), splat(exponent == 0 ? 1 : 0), exponential(splat(exponent) * logarithm(x)));
}

// These two do not keep NaN.
HWY_INLINE Vector logistic(Vector x) { return splat(1) / Exponential(hn::Neg(x)).plus(1); }

HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  const Vector less_one = Exponential(x + x).plus(-1);
  return less_one / (less_one + splat(2));
}

// The normal distribution function, from formula 7.1.26 of Abramowitz and Stegun, which is good to 1.5e-7.
HWY_INLINE Vector normal_share(Vector x) {
  const Vector t = splat(1) / fused(splat(0.3275911F * 0.70710678F), hn::Abs(x), splat(1));
  Vector sum = splat(1.061405429F);
  DELTA_UNROLL
  for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) sum = fused(sum, t, splat(term));
  const Vector tail = splat(0.5F) * sum * t * exponential(splat(-0.5F) * x * x);
  return hn::IfThenElse(x < zeros(), tail, splat(1) - tail);
}

inline void unary(Function function, float parameter, const float* in, float* out, int64_t count, Upcoming upcoming) {
  const auto apply = [&](auto formula) DELTA_LAMBDA { map_fetching(upcoming, out, count, formula, in); };
  switch (function) {
    case Function::relu: return apply([](Vector x) DELTA_LAMBDA { return rectify(x); });
    case Function::sigmoid: return apply([](Vector x) DELTA_LAMBDA { return keeping_nan(x, logistic(x)); });
    case Function::tanh: return apply([](Vector x) DELTA_LAMBDA { return keeping_nan(x, hyperbolic_tangent(x)); });
    case Function::inverse_root: return apply([](Vector x) DELTA_LAMBDA { return splat(1) / hn::Sqrt(x); });
    case Function::root: return apply([](Vector x) DELTA_LAMBDA { return hn::Sqrt(x); });
    case Function::exp: return apply([](Vector x) DELTA_LAMBDA { return unbounded_exponential(x); });
    case Function::log: return apply([](Vector x) DELTA_LAMBDA { return logarithm(x); });
    case Function::abs: return apply([](Vector x) DELTA_LAMBDA { return hn::Abs(x); });
    case Function::power: return apply([=](Vector x) DELTA_LAMBDA { return power(x, parameter); });
    case Function::leaky_relu:
      return apply([=](Vector x) DELTA_LAMBDA { return hn::IfThenElse(x < zeros(), splat(parameter) * x, x); });
    case Function::elu:
      return apply([=](Vector x) DELTA_LAMBDA {
        return hn::IfThenElse(x < zeros(), splat(parameter) * Exponential(x).plus(-1), x);
      });
    case Function::softplus:
      return apply([](Vector x)
                       DELTA_LAMBDA { return rectify(x) + hn::Log1p(kTag, exponential(hn::Neg(hn::Abs(x)))); });
    case Function::swish: return apply([](Vector x) DELTA_LAMBDA { return x / Exponential(hn::Neg(x)).plus(1); });
    case Function::gelu: return apply([](Vector x) DELTA_LAMBDA { return x * normal_share(x); });
  }
}

// `known` is the function's output y or its input x, as gradient_takes_output() says.
inline void unary_gradient(Function function, float parameter, const float* incoming, const float* known, float* out,
                           int64_t count, Upcoming upcoming) {
  const auto apply = [&](auto formula) DELTA_LAMBDA { map_fetching(upcoming, out, count, formula, incoming, known); };
  switch (function) {
    case Function::relu:
      return apply([](Vector g, Vector y) DELTA_LAMBDA { return hn::IfThenElseZero(y > zeros(), g); });
    case Function::sigmoid: return apply([](Vector g, Vector y) DELTA_LAMBDA { return g * y * (splat(1) - y); });
    case Function::tanh: return apply([](Vector g, Vector y) DELTA_LAMBDA { return g * (splat(1) - y * y); });
    case Function::inverse_root:
      return apply([](Vector g, Vector y) DELTA_LAMBDA { return g * splat(-0.5F) * y * y * y; });
    case Function::root:
      return apply([](Vector g, Vector y) DELTA_LAMBDA { return hn::IfThenZeroElse(y == zeros(), g / (y + y)); });
    case Function::exp: return apply([](Vector g, Vector y) DELTA_LAMBDA { return g * y; });
    case Function::log: return apply([](Vector g, Vector x) DELTA_LAMBDA { return g / x; });
    case Function::abs:
      return apply([](Vector g, Vector x) DELTA_LAMBDA {
        return hn::IfThenElse(x < zeros(), hn::Neg(g), hn::IfThenElseZero(x > zeros(), g));
      });
    case Function::power:
      return apply([=](Vector g, Vector x) DELTA_LAMBDA { return g * splat(parameter) * power(x, parameter - 1); });
    case Function::leaky_relu:
      return apply([=](Vector g, Vector x)
                       DELTA_LAMBDA { return hn::IfThenElse(x > zeros(), g, splat(parameter) * g); });
    case Function::elu:
      return apply([=](Vector g, Vector x)
                       DELTA_LAMBDA { return hn::IfThenElse(x > zeros(), g, splat(parameter) * g * exponential(x)); });
    case Function::softplus:
      return apply([](Vector g, Vector x) DELTA_LAMBDA { return g * keeping_nan(x, logistic(x)); });
    case Function::swish:
      return apply([](Vector g, Vector x) DELTA_LAMBDA {
        const Vector gate = logistic(x);
        return g * gate * fused(x, splat(1) - gate, splat(1));
      });
    case Function::gelu:
      return apply([](Vector g, Vector x) DELTA_LAMBDA {
        return g * fused(x * splat(0.39894228F), exponential(splat(-0.5F) * x * x), normal_share(x));
      });
  }
}

}  // namespace delta::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
