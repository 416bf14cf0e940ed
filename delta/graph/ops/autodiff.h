// Reverse-mode differentiation. Gradients are ordinary nodes, appended to the graph.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "delta/graph/graph.h"

namespace delta {

// The gradient of the scalar `loss` with respect to each of `wanted`; zeros for one that it does not depend on.
// The gradient of every named value on the way gets the name gradient_name(name).
std::vector<Value> gradients(Graph& graph, Value loss, const std::vector<Value>& wanted);

std::string gradient_name(std::string_view name);

// What an operation's `backward` sees of the pass.
class Backward {
 public:
  Backward(Graph& target, NodeId node, const std::vector<bool>& active, std::map<Value, Value>& sums)
      : graph(target), node_(node), active_(active), sums_(sums) {}

  Value input(size_t index) const { return graph.node(node_).inputs.at(index); }
  size_t input_count() const { return graph.node(node_).inputs.size(); }
  Value output(int index = 0) const { return {node_, index}; }
  // The gradient with respect to an output.
  Value incoming(int index = 0) const;

  bool wants(size_t index) const { return active_[input(index).node] && graph.type(input(index)).is_float(); }
  // Adds to the gradient of an input. What is built for an input that nobody wants is dead code, and costs nothing.
  void give(size_t index, Value gradient);

  Graph& graph;

 private:
  NodeId node_;
  const std::vector<bool>& active_;
  std::map<Value, Value>& sums_;
};

}  // namespace delta
