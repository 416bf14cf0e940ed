#include <numeric>

#include "delta/compiler/passes.h"

namespace delta {

void merge_common_subexpressions(Graph& graph) {
  std::vector<NodeId> twin(graph.size());
  std::iota(twin.begin(), twin.end(), 0);
  const auto merged = [&](Value value) { return Value{twin[value.node], value.output}; };

  std::map<std::pair<std::vector<Value>, std::string>, NodeId> first_seen;
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph.node(id);
    for (Value& input : node.inputs) input = merged(input);
    if (node.op.is_random() || node.op.is_stateful()) continue;
    twin[id] = first_seen.try_emplace({node.inputs, node.op.describe()}, id).first->second;
    if (twin[id] != id && !node.inputs.empty()) graph.node(twin[id]).origin.absorb(node.origin);
  }
  graph.replace_uses(merged);
  remove_dead_code(graph);
}

}  // namespace delta
