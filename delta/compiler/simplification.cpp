// The passes that only take nodes away: those that are unused, change nothing, or repeat another.
#include <numeric>
#include <optional>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/all.h"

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

using Kind = ops::Binary::Kind;

bool is_scalar(const Graph& graph, Value value, double number) {
  const auto* constant = graph.producer<ops::Constant>(value);
  return constant != nullptr && constant->type.shape.rank() == 0 && constant->values[0] == number;
}

// The input that a node merely hands on.
std::optional<Value> unchanged_input(const Graph& graph, const Node& node) {
  const auto* up_sample = node.op.as<ops::UpSample>();
  const auto* dropout = node.op.as<ops::Dropout>();
  const bool is_identity = (up_sample != nullptr && up_sample->factor == Extent{1, 1}) ||
                           (dropout != nullptr && dropout->rate == 0) ||
                           (node.op.is<ops::Concatenate>() && node.inputs.size() == 1);
  if (is_identity) return node.inputs[0];

  const auto* binary = node.op.as<ops::Binary>();
  if (binary == nullptr || binary->kind > Kind::divide) return std::nullopt;
  const double neutral = binary->kind == Kind::add || binary->kind == Kind::subtract ? 0 : 1;
  if (is_scalar(graph, node.inputs[1], neutral)) return node.inputs[0];
  const bool commutes = binary->kind == Kind::add || binary->kind == Kind::multiply;
  if (commutes && is_scalar(graph, node.inputs[0], neutral)) return node.inputs[1];
  return std::nullopt;
}

void skip_broadcast(const Graph& graph, Node& node) {
  if (!node.op.is<ops::Binary>()) return;
  for (const size_t side : {0, 1}) {
    const Node& source = graph.node(node.inputs[side].node);
    if (source.op.is<ops::Broadcast>() && graph.type(node.inputs[1 - side]) == node.types[0]) {
      node.inputs[side] = source.inputs[0];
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

bool UseCounts::is_single(Value value) const { return counts_.contains(value) && counts_.at(value) == 1; }

void simplify(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    skip_broadcast(graph, graph.node(id));
    const auto input = unchanged_input(graph, graph.node(id));
    // A parameter may be updated before the copy is used.
    if (input && graph.producer<ops::Parameter>(*input) == nullptr) graph.replace_uses({{{id, 0}, *input}});
  }
  remove_dead_code(graph);
}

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
