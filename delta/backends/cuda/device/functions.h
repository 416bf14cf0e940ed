// Functions of one element or two, and their gradients.
#pragma once

#include "delta/backends/cuda/device/elements.h"
#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/arithmetic.h"

namespace delta::cuda {

DELTA_ANYWHERE float logistic(float x) { return 1 / (1 + expf(-x)); }
DELTA_ANYWHERE float normal_share(float x) { return 0.5F * erfcf(-0.70710678F * x); }

// The choice of function stays outside the loop over lanes.
template <int kWidth>
DELTA_ANYWHERE Lanes<kWidth> value_of(Function function, float parameter, const Lanes<kWidth>& in) {
  const auto map = [&](auto formula) { return Lanes<kWidth>::of([&](int lane) { return formula(in.at[lane]); }); };
  switch (function) {
    case Function::relu: return map([](float x) { return x < 0 ? 0 : x; });
    case Function::sigmoid: return map([](float x) { return logistic(x); });
    case Function::tanh: return map([](float x) { return tanhf(x); });
    case Function::inverse_root: return map([](float x) { return 1 / sqrtf(x); });
    case Function::root: return map([](float x) { return sqrtf(x); });
    case Function::exp: return map([](float x) { return expf(x); });
    case Function::log: return map([](float x) { return logf(x); });
    case Function::abs: return map([](float x) { return fabsf(x); });
    case Function::power: return map([=](float x) { return powf(x, parameter); });
    case Function::leaky_relu: return map([=](float x) { return x < 0 ? parameter * x : x; });
    case Function::elu: return map([=](float x) { return x < 0 ? parameter * expm1f(x) : x; });
    case Function::softplus: return map([](float x) { return (x < 0 ? 0 : x) + log1pf(expf(-fabsf(x))); });
    case Function::swish: return map([](float x) { return x * logistic(x); });
    case Function::gelu: break;
  }
  return map([](float x) { return x * normal_share(x); });
}

// `known` is the function's output y or its input x, as gradient_takes_output() says.
template <int kWidth>
DELTA_ANYWHERE Lanes<kWidth> slope_of(Function function, float parameter, const Lanes<kWidth>& known) {
  const auto map = [&](auto formula) { return Lanes<kWidth>::of([&](int lane) { return formula(known.at[lane]); }); };
  switch (function) {
    case Function::relu: return map([](float y) { return y > 0 ? 1.0F : 0.0F; });
    case Function::sigmoid: return map([](float y) { return y * (1 - y); });
    case Function::tanh: return map([](float y) { return 1 - y * y; });
    case Function::inverse_root: return map([](float y) { return -0.5F * y * y * y; });
    case Function::root: return map([](float y) { return y == 0 ? 0 : 0.5F / y; });
    case Function::exp: return known;
    case Function::log: return map([](float x) { return 1 / x; });
    case Function::abs: return map([](float x) { return x > 0 ? 1.0F : x < 0 ? -1.0F : 0.0F; });
    case Function::power:
      return map([=](float x) { return x == 0 && parameter < 1 ? 0 : parameter * powf(x, parameter - 1); });
    case Function::leaky_relu: return map([=](float x) { return x > 0 ? 1 : parameter; });
    case Function::elu: return map([=](float x) { return x > 0 ? 1 : parameter * expf(x); });
    case Function::softplus: return map([](float x) { return logistic(x); });
    case Function::swish: return map([](float x) { return logistic(x) * (1 + x * (1 - logistic(x))); });
    case Function::gelu: break;
  }
  return map([](float x) { return normal_share(x) + 0.39894228F * x * expf(-0.5F * x * x); });
}

template <int kWidth>
DELTA_ANYWHERE Lanes<kWidth> combine(ops::Binary::Kind kind, const Lanes<kWidth>& left, const Lanes<kWidth>& right) {
  using Kind = ops::Binary::Kind;
  const auto map = [&](auto formula) {
    return Lanes<kWidth>::of([&](int lane) { return formula(left.at[lane], right.at[lane]); });
  };
  switch (kind) {
    case Kind::add: return map([](float a, float b) { return a + b; });
    case Kind::subtract: return map([](float a, float b) { return a - b; });
    case Kind::multiply: return map([](float a, float b) { return a * b; });
    case Kind::divide: return map([](float a, float b) { return a / b; });
    case Kind::maximum: return map([](float a, float b) { return a < b ? b : a; });
    case Kind::minimum: return map([](float a, float b) { return a > b ? b : a; });
    case Kind::greater: break;
  }
  return map([](float a, float b) { return a > b ? 1.0F : 0.0F; });
}

}  // namespace delta::cuda
