// Dynamic loss scaling, which keeps small gradients within float16's range. As in Keras 2, the scale starts at 2^15,
// halves when a gradient is not finite, and doubles after 2,000 steps without one. All of it happens in the program.
#pragma once

#include <vector>

#include "delta/graph/graph.h"

namespace delta::ml {

// Among the optimizer's state. It is 0 before the first step.
inline constexpr const char* kLossScaleParameter = "loss_scaling/scale";
inline bool is_loss_scaling_state(std::string_view parameter) { return parameter.starts_with("loss_scaling/"); }

struct ScaledGradients {
  // With the scale taken out again.
  std::vector<Value> gradients;
  // Scalars.
  Value are_finite;
  Value scale;
  Value stored_scale;
  Value skipped_steps;
};

ScaledGradients scaled_gradients(Graph& graph, Value loss, const std::vector<Value>& weights);

// Makes all updates so far depend on finite gradients, and adds those of the scale.
void skip_step_on_overflow(Graph& graph, const ScaledGradients& scaled);

}  // namespace delta::ml
