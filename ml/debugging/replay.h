// Computes a batch again on the side, to get at what the real program fuses away or has already dropped.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "delta/engine.h"

namespace delta::ml {

class Replay {
 public:
  // Copies the engine's weights as they are now. Keeps a reference to the machine, for its graph and its inputs.
  Replay(const Engine& engine, const TapeMachine& machine) : side_(engine.twin()), machine_(machine) {}

  // A name is a layer's, a weight's, an output's, or the gradient_name() of a layer or weight.
  bool has(const std::string& name) const;
  std::vector<Tensor> values(const std::vector<std::string>& names);

  // The whole program with nothing fused, ready to run. Null if that would not fit in memory.
  std::shared_ptr<TapeMachine> unfused();

 private:
  std::shared_ptr<TapeMachine> load(Graph graph, const CompileOptions& options);

  Engine side_;
  const TapeMachine& machine_;
};

// The names of layers and weights, in the order that they are computed.
std::vector<std::string> value_names(const Graph& graph);

// By node, whether it depends on an input. The others only rearrange weights, which is of no interest to the user.
std::vector<bool> nodes_of_the_batch(const Graph& graph);

}  // namespace delta::ml
