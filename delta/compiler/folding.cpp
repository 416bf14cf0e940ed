// The passes that take work out of every run, because it depends only on what does not change.
#include <algorithm>
#include <optional>
#include <set>

#include "base/error.h"
#include "delta/compiler/passes.h"
#include "delta/graph/ops/all.h"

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

// (conv(x, filter) + bias) * scale + shift = conv(x, filter * scale) + (bias * scale + shift)
void fold_batch_norm(Graph& graph) {
  const std::vector<bool> fixed = fixed_nodes(graph);
  const UseCounts uses(graph);
  const auto is_fixed = [&](Value value) { return value.node < std::ssize(fixed) && fixed[value.node]; };

  for (NodeId id = 0; id < std::ssize(fixed); ++id) {
    const Node norm = graph.node(id);
    if (!norm.op.is<ops::Affine>() || !is_fixed(norm.inputs[1]) || !is_fixed(norm.inputs[2])) continue;
    Value source = norm.inputs[0];
    std::optional<Value> bias;
    if (is_binary(graph, source, ops::Binary::Kind::add) && uses.is_single(source)) {
      bias = graph.node(source.node).inputs[1];
      source = graph.node(source.node).inputs[0];
      if (!is_fixed(*bias) || graph.shape(*bias).rank() > 1 || graph.type(source) != norm.types[0]) continue;
    }
    const Node conv = graph.node(source.node);
    if (!conv.op.is<ops::Conv>() || !uses.is_single(source) || !is_fixed(conv.inputs[1])) continue;

    graph.set_origin(norm.origin);
    const Value scale = norm.inputs[1];
    const Value shift = bias ? add(graph, multiply(graph, *bias, scale), norm.inputs[2]) : norm.inputs[2];
    graph.replace_node(source.node, conv.op, {conv.inputs[0], multiply(graph, conv.inputs[1], scale)});
    graph.replace_node(id, ops::Binary{ops::Binary::Kind::add}, {source, shift});
  }
  remove_dead_code(graph);
}

}  // namespace delta
