// Where several convolutions read one joined or up-sampled image, their gradients are added and then taken apart. Taken
// apart first, each is split as its convolution writes it, and what is left to add is smaller.
#include <algorithm>

#include "delta/backends/cpu/fusion.h"

namespace delta::cpu {
namespace {

using IsTerm = bool (*)(const Operation&);

bool is_sum(const Graph& graph, Value value) { return is_binary(graph, value, ops::Binary::Kind::add); }

bool is_sum_of_terms(const Graph& graph, const UseCounts& uses, Value value, IsTerm is_term) {
  if (!uses.is_single(value)) return false;
  const Node& node = graph.node(value.node);
  if (!is_sum(graph, value)) return is_term(node.op);
  return std::ranges::all_of(node.inputs, [&](Value term) {
    return graph.type(term) == graph.type(value) && is_sum_of_terms(graph, uses, term, is_term);
  });
}

// Adds nodes that apply `op` to each term, and gives the sums of their outputs.
std::vector<Value> apply_to_terms(Graph& graph, const Operation& op, Value value) {
  if (!is_sum(graph, value)) return graph.add_several(op, {value});
  const std::vector<Value> terms = graph.node(value.node).inputs;
  std::vector<Value> results = apply_to_terms(graph, op, terms[0]);
  const std::vector<Value> others = apply_to_terms(graph, op, terms[1]);
  for (size_t i = 0; i < results.size(); ++i) results[i] = add(graph, results[i], others[i]);
  return results;
}

template <class Linear>
void distribute(Graph& graph, IsTerm is_term) {
  const UseCounts uses(graph);
  std::map<Value, Value> replaced;
  // The new sums take the old node's place, so that their terms do not wait for their first reader.
  std::vector<NodeId> order;
  for (NodeId id = 0, count = graph.size(); id < count; ++id) {
    order.push_back(id);
    if (!graph.node(id).op.is<Linear>()) continue;
    const Node node = graph.node(id);
    if (!is_sum(graph, node.inputs[0]) || !is_sum_of_terms(graph, uses, node.inputs[0], is_term)) continue;
    graph.set_origin(node.origin);
    const NodeId first = graph.size();
    int output = 0;
    for (const Value sum : apply_to_terms(graph, node.op, node.inputs[0])) replaced[{id, output++}] = sum;
    for (NodeId added = first; added < graph.size(); ++added) order.push_back(added);
  }
  graph.replace_uses(replaced);
  graph.keep_only(order);
  remove_dead_code(graph);
}

}  // namespace

void distribute_over_gradient_sums(Graph& graph) {
  distribute<ops::Split>(graph, [](const Operation& op) { return op.is<ops::ConvTranspose>(); });
  distribute<ops::UpSampleGradient>(
      graph, [](const Operation& op) { return op.is<ops::ConvTranspose>() || op.is<ops::Split>(); });
}

}  // namespace delta::cpu
