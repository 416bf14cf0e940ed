// Pointwise operations in one pass, and sums of their results. A chain starts from its first operand, and each step
// changes that value with the help of the next operands.
#pragma once

#include "delta/backends/cuda/device/elements.h"
#include "delta/graph/ops/pointwise.h"

namespace delta::cuda {

// A kernel's arguments may take 4 kB; these take under one.
inline constexpr int kMostSteps = 10;
inline constexpr int kMostOperands = 11;

struct Step {
  enum class Kind {
    function,     // f(value)
    gradient,     // value * f'(a)
    binary,       // value op a
    reversed,     // a op value
    affine,       // value * a + b
    add_product,  // value + a * b
  };
  Kind kind{};
  ops::Binary::Kind binary{};
  Function function{};
  float parameter = 0;
};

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

// A tensor that repeats to the chain's shape.
struct ChainOperand {
  enum class Layout { whole, scalar, per_channel, strided };
  Floats values;
  Layout layout;
  // For `strided`; 0 along the axes where it repeats.
  Position pitch;

  template <int kWidth>
  DELTA_ANYWHERE Lanes<kWidth> load(const Box& box, Index index) const {
    if (layout == Layout::whole) return values.load<kWidth>(index);
    if (layout == Layout::scalar) return Lanes<kWidth>::all(values.get(0));
    if (layout == Layout::per_channel) return values.load<kWidth>(index % box.channels);
    const Position at = box.position(index);
    const Index pixel = at.sample * pitch.sample + at.row * pitch.row + at.column * pitch.column;
    return pitch.channel == 0 ? Lanes<kWidth>::all(values.get(pixel)) : values.load<kWidth>(pixel + at.channel);
  }
};

struct Chain {
  Box box;
  int step_count;
  Step steps[kMostSteps];
  ChainOperand operands[kMostOperands];

  template <int kWidth>
  DELTA_ANYWHERE Lanes<kWidth> evaluate(Index index) const {
    using Kind = Step::Kind;
    using Values = Lanes<kWidth>;
    int next = 0;
    Values value = operands[next++].load<kWidth>(box, index);
    for (int i = 0; i < step_count; ++i) {
      const Step& step = steps[i];
      if (step.kind == Kind::function) {
        value = value_of(step.function, step.parameter, value);
        continue;
      }
      const Values a = operands[next++].load<kWidth>(box, index);
      if (step.kind == Kind::gradient) {
        value = combine(ops::Binary::Kind::multiply, value, slope_of(step.function, step.parameter, a));
      } else if (step.kind == Kind::binary) {
        value = combine(step.binary, value, a);
      } else if (step.kind == Kind::reversed) {
        value = combine(step.binary, a, value);
      } else if (const Values b = operands[next++].load<kWidth>(box, index); step.kind == Kind::affine) {
        value = Values::of([&](int lane) { return fmaf(value.at[lane], a.at[lane], b.at[lane]); });
      } else {
        value.add_product(a, b);
      }
    }
    return value;
  }
};

template <int kWidth>
struct MapChain {
  Chain chain;
  Floats out;

  DELTA_ANYWHERE void operator()(Index thread) const {
    out.store(thread * kWidth, chain.evaluate<kWidth>(thread * kWidth));
  }
};

// What is summed beside a chain's values.
enum class SecondSum {
  none,
  products,  // with a further operand
  squares,   // of the deviations from the first term, which the first sum then is of too
};

// Each thread adds up every `shares`th term of some results, so that neighbours read neighbouring memory.
template <int kWidth>
struct SumChain {
  Chain chain;
  SecondSum second;
  ChainOperand factor;
  // The results, and the terms of each. Along every axis one of them has size 1.
  Box results;
  Box terms;
  Index result_count;
  Index term_count;
  Index shares;
  // Whether term t of result r is simply at t * result_count + r.
  bool is_interleaved;
  // [share][first, then second if any][result]
  Floats partials;
  Floats pivots;

  DELTA_ANYWHERE void operator()(Index thread) const {
    using Values = Lanes<kWidth>;
    const Index result = thread * kWidth % result_count;
    const Index share = thread * kWidth / result_count;
    const Index first = is_interleaved ? result : chain.box.index(results.position(result));
    const bool deviates = second == SecondSum::squares;
    const Values pivot = deviates ? chain.evaluate<kWidth>(first) : Values::all(0);
    Values sum = Values::all(0);
    Values other = Values::all(0);
    for (Index term = share; term < term_count; term += shares) {
      const Index index = first + (is_interleaved ? term * result_count : chain.box.index(terms.position(term)));
      const Values value = combine(ops::Binary::Kind::subtract, chain.evaluate<kWidth>(index), pivot);
      sum.add(value);
      if (second != SecondSum::none) other.add_product(value, deviates ? value : factor.load<kWidth>(chain.box, index));
    }
    const Index row = share * result_count * (second == SecondSum::none ? 1 : 2);
    partials.store(row + result, sum);
    if (second != SecondSum::none) partials.store(row + result_count + result, other);
    if (deviates && share == 0) pivots.store(result, pivot);
  }
};

// One level of a tree of sums over rows. A thread takes every `out_rows`th, so that neighbours read neighbouring memory
// however short a row is.
struct AddRows {
  static constexpr Index kFanIn = 32;
  const float* in;
  Index rows;
  Index out_rows;
  Index length;
  Floats out;

  DELTA_ANYWHERE void operator()(Index thread) const {
    // All are fetched before any is added, since the upper levels have too few threads to hide the wait for each.
    const auto terms = Lanes<kFanIn>::of([&](Index term) {
      return thread / length + term * out_rows < rows ? in[thread + term * out_rows * length] : 0;
    });
    float sum = 0;
    DELTA_UNROLLED
    for (const float term : terms.at) sum += term;
    out.set(thread, sum);
  }
};

// From the two sums of each result to what AffineSums or Moments gives.
struct FinishSums {
  SecondSum second;
  Floats sums;
  Floats pivots;
  Index result_count;
  float term_count;
  Floats first_out;
  Floats second_out;

  DELTA_ANYWHERE void operator()(Index result) const {
    const float sum = sums.get(result);
    const float other = sums.get(result_count + result);
    if (second == SecondSum::products) {
      first_out.set(result, other);
      second_out.set(result, sum);
      return;
    }
    const float mean = sum / term_count;
    const float variance = other / term_count - mean * mean;
    first_out.set(result, mean + pivots.get(result));
    second_out.set(result, variance < 0 ? 0 : variance);
  }
};

}  // namespace delta::cuda
