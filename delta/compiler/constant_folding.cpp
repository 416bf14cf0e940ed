#include <algorithm>
#include <set>

#include "base/error.h"
#include "delta/compiler/passes.h"
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/sources.h"
#include "delta/graph/ops/team_sums.h"

namespace delta {

std::vector<bool> fixed_nodes(const Graph& graph) {
  std::set<std::string> updated;
  for (const Node& node : graph.nodes()) {
    for (size_t i = 0; node.op.writes(i); ++i) {
      const auto* target = graph.producer<ops::Parameter>(node.inputs[i]);
      DELTA_ASSERT(target != nullptr);
      updated.insert(target->name);
    }
  }
  std::vector<bool> fixed;
  for (const Node& node : graph.nodes()) {
    const auto* parameter = node.op.as<ops::Parameter>();
    const bool varies = node.op.is<ops::Input>() || node.op.is_stateful() || node.op.is_random() ||
                        ops::needs_team(node.op) || (parameter != nullptr && updated.contains(parameter->name));
    // A broadcast is quicker to do again than to keep.
    fixed.push_back(!varies && !node.op.is<ops::Broadcast>() &&
                    std::ranges::all_of(node.inputs, [&](Value input) { return fixed[input.node]; }));
  }
  return fixed;
}

void fold_constants(Graph& graph) {
  const std::vector<bool> fixed = fixed_nodes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) graph.node(id).in_setup = fixed[id];
  graph.sort_nodes([&](NodeId id) { return fixed[id] ? 0 : 1; });
}

}  // namespace delta
