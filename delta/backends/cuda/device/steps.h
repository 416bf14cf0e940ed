// The steps of a chain of pointwise operations. A chain starts from its first operand, and each step changes that value
// with the help of the next operands.
#pragma once

#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/arithmetic.h"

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

}  // namespace delta::cuda
