#include "ml/training/divergence.h"

#include <fmt/core.h>

#include "base/wording.h"
#include "ml/debugging/debugger.h"

namespace delta::ml {

void check_finite(const Weights& weights, int64_t step) {
  for (const auto& [name, weight] : weights) {
    if (!is_finite(weight))
      throw Diverged(step, fmt::format("'{}' is not finite after step {}", name, format_count(step)));
  }
}

std::string find_first_fault(Engine& engine, int64_t failing_step, const Repeat& repeat) {
  struct PassedTheStep {};
  engine.supervise(nullptr);
  try {
    repeat([&](int64_t steps_done) {
      if (steps_done >= failing_step) throw PassedTheStep();
      // A loss is mostly spoilt by the update before it, so two steps are watched.
      if (steps_done >= failing_step - 2) engine.supervise(make_debugger({.watches = {"nan", "inf"}}));
    });
  } catch (const PassedTheStep&) {
  } catch (const Diverged& earlier) {
    // An activation can hide a spoilt weight from the loss for many steps.
    if (earlier.step() < failing_step) return find_first_fault(engine, earlier.step(), repeat);
  } catch (const Error& fault) {
    return fault.what();
  }
  return {};
}

}  // namespace delta::ml
