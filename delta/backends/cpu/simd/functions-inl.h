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

template <class Formula, class... Inputs>
HWY_INLINE void map(float* out, int64_t count, Formula formula, Inputs... inputs) {
  for_each_vector(count, [&](auto at) DELTA_LAMBDA { at.put(out, formula(at.get(inputs)...)); });
}

// Highway's functions turn NaN into numbers.
HWY_INLINE Vector keeping_nan(Vector x, Vector result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

// Beyond 80 the result would soon overflow, and makes no difference to any caller.
HWY_INLINE Vector exponential(Vector x) { return keeping_nan(x, hn::Exp(kTag, hn::Min(x, splat(80)))); }

HWY_INLINE Vector logarithm(Vector x) {
  const Vector otherwise = hn::IfThenElse(x == zeros(), splat(-__builtin_inff()), splat(__builtin_nanf("")));
  return hn::IfThenElse(x > zeros(), hn::Log(kTag, x), otherwise);
}

HWY_INLINE Vector power(Vector x, float exponent) {
  return hn::IfThenElse(x == zeros(), splat(exponent == 0 ? 1 : 0), exponential(splat(exponent) * logarithm(x)));
}

HWY_INLINE Vector logistic(Vector x) { return splat(1) / (splat(1) + exponential(hn::Neg(x))); }

// The normal distribution function, from formula 7.1.26 of Abramowitz and Stegun, which is good to 1.5e-7.
HWY_INLINE Vector normal_share(Vector x) {
  const Vector t = splat(1) / fused(splat(0.3275911F * 0.70710678F), hn::Abs(x), splat(1));
  Vector sum = splat(1.061405429F);
  for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) sum = fused(sum, t, splat(term));
  const Vector tail = splat(0.5F) * sum * t * exponential(splat(-0.5F) * x * x);
  return hn::IfThenElse(x < zeros(), tail, splat(1) - tail);
}

inline void unary(Function function, float parameter, const float* in, float* out, int64_t count) {
  const auto apply = [&](auto formula) DELTA_LAMBDA { map(out, count, formula, in); };
  switch (function) {
    case Function::relu: return apply([](Vector x) DELTA_LAMBDA { return rectify(x); });
    case Function::sigmoid: return apply([](Vector x) DELTA_LAMBDA { return logistic(x); });
    case Function::tanh: return apply([](Vector x) DELTA_LAMBDA { return keeping_nan(x, hn::Tanh(kTag, x)); });
    case Function::inverse_root: return apply([](Vector x) DELTA_LAMBDA { return splat(1) / hn::Sqrt(x); });
    case Function::root: return apply([](Vector x) DELTA_LAMBDA { return hn::Sqrt(x); });
    case Function::exp: return apply([](Vector x) DELTA_LAMBDA { return exponential(x); });
    case Function::log: return apply([](Vector x) DELTA_LAMBDA { return logarithm(x); });
    case Function::abs: return apply([](Vector x) DELTA_LAMBDA { return hn::Abs(x); });
    case Function::power: return apply([=](Vector x) DELTA_LAMBDA { return power(x, parameter); });
    case Function::leaky_relu:
      return apply([=](Vector x) DELTA_LAMBDA { return hn::IfThenElse(x < zeros(), splat(parameter) * x, x); });
    case Function::elu:
      return apply([=](Vector x) DELTA_LAMBDA {
        return hn::IfThenElse(x < zeros(), splat(parameter) * hn::Expm1(kTag, hn::Max(x, splat(-80))), x);
      });
    case Function::softplus:
      return apply([](Vector x)
                       DELTA_LAMBDA { return rectify(x) + hn::Log1p(kTag, exponential(hn::Neg(hn::Abs(x)))); });
    case Function::swish: return apply([](Vector x) DELTA_LAMBDA { return x * logistic(x); });
    case Function::gelu: return apply([](Vector x) DELTA_LAMBDA { return x * normal_share(x); });
  }
}

// `known` is the function's output y or its input x, as gradient_takes_output() says.
inline void unary_gradient(Function function, float parameter, const float* incoming, const float* known, float* out,
                           int64_t count) {
  const auto apply = [&](auto formula) DELTA_LAMBDA { map(out, count, formula, incoming, known); };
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
    case Function::softplus: return apply([](Vector g, Vector x) DELTA_LAMBDA { return g * logistic(x); });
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
