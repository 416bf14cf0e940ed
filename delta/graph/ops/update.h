// Operations that change parameters in place, with Keras 2's arithmetic. They have no outputs, and are added with
// Graph::add after everything that reads those parameters. `rate` and `step` are float scalars.
// One that is `gated` has a further scalar input, and does nothing where that is 0.
#pragma once

#include "delta/graph/graph.h"

namespace delta::ops {

// Inputs: parameter, value.
struct Assign {
  static constexpr std::string_view kName = "assign";
  bool gated = false;

  Attributes attributes() const { return {"gated", gated}; }
  Types output_types(const Types& inputs) const;
  bool writes(size_t input) const { return input == 0; }
};

// Inputs: parameter, velocity, gradient, rate.
//   velocity = momentum * velocity - rate * gradient
//   parameter += nesterov ? momentum * velocity - rate * gradient : velocity
struct SgdUpdate {
  static constexpr std::string_view kName = "sgd_update";
  double momentum = 0;
  bool nesterov = false;
  bool gated = false;

  Attributes attributes() const { return {{"momentum", momentum}, {"nesterov", nesterov}, {"gated", gated}}; }
  Types output_types(const Types& inputs) const;
  bool writes(size_t input) const { return input < 2; }
};

// Inputs: parameter, first moment, second moment, gradient, rate, step (1 for the first).
// Epsilon is added to the uncorrected root. A weight decay makes it AdamW: parameter *= 1 - rate * weight_decay first.
struct AdamUpdate {
  static constexpr std::string_view kName = "adam_update";
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-7;
  double weight_decay = 0;
  bool gated = false;

  Attributes attributes() const {
    return {{"beta1", beta1}, {"beta2", beta2}, {"epsilon", epsilon}, {"weight_decay", weight_decay}, {"gated", gated}};
  }
  Types output_types(const Types& inputs) const;
  bool writes(size_t input) const { return input < 3; }
};

// Gates every update that the graph has so far.
void gate_updates(Graph& graph, Value gate);

}  // namespace delta::ops
