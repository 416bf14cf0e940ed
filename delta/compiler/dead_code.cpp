#include "delta/compiler/passes.h"

namespace delta {
namespace {

// Appends the unseen nodes that `root` depends on, inputs first. It keeps its own stack, because a chain of nodes can
// be longer than the call stack allows.
void visit(const Graph& graph, NodeId root, std::vector<bool>& seen, std::vector<NodeId>& order) {
  if (seen[root]) return;
  seen[root] = true;
  std::vector<std::pair<NodeId, size_t>> path{{root, 0}};
  while (!path.empty()) {
    const NodeId id = path.back().first;
    const size_t next = path.back().second++;
    if (next == graph.node(id).inputs.size()) {
      order.push_back(id);
      path.pop_back();
    } else if (const NodeId source = graph.node(id).inputs[next].node; !seen[source]) {
      seen[source] = true;
      path.emplace_back(source, 0);
    }
  }
}

}  // namespace

void remove_dead_code(Graph& graph) {
  std::vector<bool> live(graph.size());
  std::vector<NodeId> order;
  for (const auto& [name, value] : graph.outputs()) visit(graph, value.node, live, order);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph.node(id).op.is_stateful()) visit(graph, id, live, order);
  }

  // The order as built decides what is alive at once, and keeps updates after the reads of their parameters.
  order.clear();
  std::vector<bool> placed(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (live[id]) visit(graph, id, placed, order);
  }
  graph.keep_only(order);
}

UseCounts::UseCounts(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    for (const Value input : node.inputs) ++counts_[input];
  }
  for (const auto& [name, value] : graph.outputs()) ++counts_[value];
}

bool UseCounts::is_single(Value value) const {
  const auto found = counts_.find(value);
  return found != counts_.end() && found->second == 1;
}

}  // namespace delta
