#include "delta/graph/ops/autodiff.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "delta/graph/ops/arithmetic.h"
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/sources.h"

namespace delta {
namespace {

Value gradient_or_zeros(Graph& graph, const std::map<Value, Value>& sums, Value value) {
  if (const auto found = sums.find(value); found != sums.end()) return found->second;
  return broadcast(graph, scalar_like(graph, value, 0), graph.shape(value));
}

// The nodes that depend on something wanted.
std::vector<bool> active_nodes(const Graph& graph, const std::vector<Value>& wanted) {
  std::vector<bool> active(graph.size());
  for (const Value value : wanted) active[value.node] = true;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const Value input : graph.node(id).inputs) active[id] = active[id] || active[input.node];
  }
  return active;
}

}  // namespace

std::string gradient_name(std::string_view name) { return fmt::format("gradient of {}", name); }

Value Backward::incoming(int index) const { return gradient_or_zeros(graph, sums_, output(index)); }

void Backward::give(size_t index, Value gradient) {
  if (!wants(index)) return;
  DELTA_ASSERT(graph.type(gradient) == graph.type(input(index)));
  const auto [sum, is_first] = sums_.try_emplace(input(index), gradient);
  if (!is_first) sum->second = add(graph, sum->second, gradient);
}

std::vector<Value> gradients(Graph& graph, Value loss, const std::vector<Value>& wanted) {
  DELTA_ASSERT(graph.shape(loss).rank() == 0);
  const std::vector<bool> active = active_nodes(graph, wanted);
  graph.set_origin({graph.node(loss.node).origin.layers, Phase::backward});
  std::map<Value, Value> sums{{loss, scalar_like(graph, loss, 1)}};

  for (NodeId id = loss.node; id >= 0; --id) {
    const auto reached = sums.lower_bound({id, 0});
    if (reached == sums.end() || reached->first.node != id) continue;
    const Node node = graph.node(id);
    if (std::none_of(node.inputs.begin(), node.inputs.end(), [&](Value input) { return active[input.node]; })) continue;
    graph.set_origin({node.origin.layers, Phase::backward});
    Backward pass(graph, id, active, sums);
    if (!node.op.backward(pass)) throw Error(fmt::format("the operation '{}' has no gradient", node.op.name()));
  }

  for (const auto& [name, value] : NamedValues(graph.names())) {
    if (const auto found = sums.find(value); found != sums.end()) graph.name_value(gradient_name(name), found->second);
  }
  std::vector<Value> results;
  results.reserve(wanted.size());
  for (const Value value : wanted) results.push_back(gradient_or_zeros(graph, sums, value));
  return results;
}

}  // namespace delta
