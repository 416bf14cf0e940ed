// Sums over the members of a team, each of which runs the graph on its own share of a batch. For a graph that has the
// whole batch, these functions add nothing.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

Value team_sum(Graph& graph, Value value);
// From each member's mean over its samples, the mean over the batch.
Value team_mean(Graph& graph, Value mean);

// As gradients(), for a `loss` that is the same on all members. They are summed in buckets, each of which can be under
// way while the backward pass goes on. `wanted` is in the order of the layers.
std::vector<Value> team_gradients(Graph& graph, Value loss, const std::vector<Value>& wanted);

namespace ops {

// Packs its inputs into one vector, which only a FinishSum may read. Each of the two is the other's gradient.
struct StartSum {
  static constexpr std::string_view kName = "start_team_sum";

  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
};

// Waits for the sums, and unpacks them.
struct FinishSum {
  static constexpr std::string_view kName = "finish_team_sum";
  Types types;

  Attributes attributes() const;
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
};

inline bool needs_team(const Operation& op) { return op.is<StartSum>() || op.is<FinishSum>(); }

}  // namespace ops
}  // namespace delta
