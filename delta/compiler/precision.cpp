#include <algorithm>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/all.h"

namespace delta {
namespace {

bool convolves(const Operation& op) {
  return op.is<ops::Conv>() || op.is<ops::ConvTranspose>() || op.is<ops::Depthwise>();
}

bool moves_pixels(const Operation& op) {
  return op.is<ops::MaxPool>() || op.is<ops::MaxPoolGradient>() || op.is<ops::UpSample>() ||
         op.is<ops::UpSampleGradient>() || op.is<ops::Concatenate>() || op.is<ops::Split>() || op.is<ops::Remap>();
}

// By node. A loss's own convolutions have constant filters, and its own poolings lead to none that is trained. An
// optimizer's products of matrices stay exact.
std::vector<bool> half_nodes(const Graph& graph) {
  std::vector<bool> trained(graph.size());
  std::vector<bool> half(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    trained[id] = node.op.is<ops::Parameter>() ||
                  std::ranges::any_of(node.inputs, [&](Value input) { return trained[input.node]; });
    const bool follows = moves_pixels(node.op) && node.origin.phase == Phase::backward && half[node.inputs[0].node];
    const bool is_layers =
        node.op.is<ops::ConvFilterGradient>() || (convolves(node.op) && trained[node.inputs[1].node]);
    half[id] = follows || (is_layers && node.origin.phase != Phase::update);
  }
  std::vector<bool> leads_to_half(graph.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    if (node.origin.phase != Phase::forward || (!half[id] && !leads_to_half[id])) continue;
    half[id] = half[id] || moves_pixels(node.op);
    for (const Value input : node.inputs) leads_to_half[input.node] = true;
  }
  return half;
}

}  // namespace

void lower_precision(Graph& graph, DType half) {
  if (!is_half(half)) return;
  const std::vector<bool> is_lowered = half_nodes(graph);
  std::map<Value, Value> casts;
  const auto as_type = [&](Value value, DType wanted) {
    if (!graph.type(value).is_float() || is_half(graph.type(value).dtype) == is_half(wanted)) return value;
    if (!casts.contains(value)) casts[value] = graph.add(ops::Cast{wanted}, {value});
    return casts[value];
  };
  // An image that the forward pass has rounded need not be kept in float32 too.
  const auto is_kept_rounded = [&](Value value) {
    return casts.contains(value) && graph.type(value).dtype == DType::f32 &&
           graph.node(value.node).origin.phase == Phase::forward && graph.producer<ops::Parameter>(value) == nullptr;
  };
  for (NodeId id = 0; id < std::ssize(is_lowered); ++id) {
    Node node = graph.node(id);
    graph.set_origin(node.origin);
    for (Value& input : node.inputs) {
      if (node.origin.phase == Phase::backward && is_kept_rounded(input)) input = casts[input];
      input = as_type(input, is_lowered[id] ? half : DType::f32);
    }
    graph.replace_node(id, node.op, node.inputs);
  }
  for (const auto& [name, value] : NamedValues(graph.outputs())) {
    graph.set_origin(graph.node(value.node).origin);
    graph.add_output(name, as_type(value, DType::f32));
  }
  remove_dead_code(graph);
}

}  // namespace delta
