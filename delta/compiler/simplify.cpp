#include <optional>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/all.h"

namespace delta {
namespace {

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

void simplify(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    skip_broadcast(graph, graph.node(id));
    const auto input = unchanged_input(graph, graph.node(id));
    // A parameter may be updated before the copy is used.
    if (input && graph.producer<ops::Parameter>(*input) == nullptr) graph.replace_uses({{{id, 0}, *input}});
  }
  remove_dead_code(graph);
}

}  // namespace delta
