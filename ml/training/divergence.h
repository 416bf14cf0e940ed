// Training that has left the finite numbers, and the search for the layer where that began.
#pragma once

#include <functional>
#include <string>

#include "delta/engine.h"
#include "ml/networks/weights.h"

namespace delta::ml {

class Diverged : public Error {
 public:
  // `step` counts from 1: the one that gave the loss, or after which the weights were looked at.
  Diverged(int64_t step, const std::string& finding) : Error("training diverged: " + finding), step_(step) {}

  int64_t step() const { return step_; }

 private:
  int64_t step_;
};

// The last update comes after the last loss, so it can still have spoilt the weights.
void check_finite(const Weights& weights, int64_t step);

// Trains again from the last checkpoint, calling its argument with the steps done: at the start, and after each. It
// must throw Diverged at the first step whose loss or weights are not finite.
using Repeat = std::function<void(const std::function<void(int64_t)>&)>;

// The failing step has changed the weights that it began with, so it is reached again by repeating those before it,
// and then run under the machine's watch. Gives what that saw, or nothing.
std::string find_first_fault(Engine& engine, int64_t failing_step, const Repeat& repeat);

}  // namespace delta::ml
