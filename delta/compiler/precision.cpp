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

class Caster {
 public:
  Caster(Graph& graph, DType half) : graph_(graph), half_(half) {}

  Value narrow(Value value) { return graph_.type(value).dtype == DType::f32 ? cast(value, half_, narrowed_) : value; }
  Value widen(Value value) { return graph_.type(value).dtype == half_ ? cast(value, DType::f32, widened_) : value; }

  // An image that the forward pass has rounded need not be kept in float32 too.
  Value as_kept(Value value) const {
    const auto found = narrowed_.find(value);
    const bool was_forward = graph_.node(value.node).origin.phase == Phase::forward;
    return found != narrowed_.end() && was_forward && graph_.producer<ops::Parameter>(value) == nullptr ? found->second
                                                                                                        : value;
  }

 private:
  Value cast(Value value, DType dtype, std::map<Value, Value>& made) {
    if (!made.contains(value)) made[value] = graph_.add(ops::Cast{dtype}, {value});
    return made[value];
  }

  Graph& graph_;
  DType half_;
  std::map<Value, Value> narrowed_;
  std::map<Value, Value> widened_;
};

}  // namespace

void lower_precision(Graph& graph, DType half) {
  if (!is_half(half)) return;
  const std::vector<bool> is_lowered = half_nodes(graph);
  Caster caster(graph, half);
  for (NodeId id = 0; id < std::ssize(is_lowered); ++id) {
    Node node = graph.node(id);
    graph.set_origin(node.origin);
    for (Value& input : node.inputs) {
      if (node.origin.phase == Phase::backward) input = caster.as_kept(input);
      input = is_lowered[id] ? caster.narrow(input) : caster.widen(input);
    }
    graph.replace_node(id, node.op, node.inputs);
  }
  for (const auto& [name, value] : NamedValues(graph.outputs())) {
    graph.set_origin(graph.node(value.node).origin);
    graph.add_output(name, caster.widen(value));
  }
  remove_dead_code(graph);
}

}  // namespace delta
