// The passes that put nodes, and what travels between devices, in their places.
#include <algorithm>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/all.h"

namespace delta {
namespace {

Value transfer(Graph& graph, Value value, int device) {
  graph.set_origin(graph.node(value.node).origin);
  const Value copy = graph.add(ops::Transfer{}, {value});
  graph.node(copy.node).device = device;
  return copy;
}

}  // namespace

void start_sums_early(Graph& graph) {
  graph.sort_nodes([&](NodeId id) {
    const Node& node = graph.node(id);
    return node.op.is<ops::StartSum>() ? std::ranges::max(node.inputs).node : id;
  });
}

void place(Graph& graph, int device) {
  if (device == kHost) return;
  const NodeId count = graph.size();
  std::map<Value, Value> uploaded;
  for (NodeId id = 0; id < count; ++id) {
    if (graph.node(id).op.is<ops::Input>()) {
      uploaded[{id, 0}] = transfer(graph, {id, 0}, device);
      continue;
    }
    graph.node(id).device = device;
    for (Value& input : graph.node(id).inputs) {
      if (uploaded.contains(input)) input = uploaded[input];
    }
  }
  graph.sort_nodes([&](NodeId id) {
    const Node& node = graph.node(id);
    return node.in_setup ? 0 : node.op.is<ops::Input>() || node.op.is<ops::Transfer>() ? 1 : 2;
  });
  for (const auto& [name, value] : NamedValues(graph.outputs())) {
    if (graph.node(value.node).device != kHost) graph.add_output(name, transfer(graph, value, kHost));
  }
  remove_dead_code(graph);
}

}  // namespace delta
