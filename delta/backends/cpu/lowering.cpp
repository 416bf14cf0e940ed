#include "delta/backends/cpu/conv/operations.h"
#include "delta/backends/cpu/fusion.h"

namespace delta::cpu {
namespace {

Algorithm algorithm_for(const Sliding& window, const Shape& input, const Shape& output) {
  return choose_algorithm({window, output.batch(), output.extent(), input.channels(), output.channels()});
}

void adopt_conv(Graph& graph, NodeId id, const Sliding& window, bool transposed) {
  const Value image = graph.node(id).inputs[0];
  const Value filter = graph.node(id).inputs[1];
  const Shape output = graph.shape({id, 0});
  const ConvForm form{window, transposed, algorithm_for(window, graph.shape(image), output), {output.channels()}};
  graph.replace_node(id, FusedConv{form, output.extent(), {graph.shape(image).extent()}}, {filter, image});
}

// Padding only decides a transposed convolution's phases. Without the rest of it, the programs for a scene's corners,
// edges and middle share one packed filter.
PackFilter packing_for(ConvForm form) {
  for (const Axis axis : kAxes) form.window.before[axis] %= form.transposed ? form.window.stride[axis] : 1;
  form.window.after = {};
  return {form};
}

}  // namespace

void adopt_windows(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node node = graph.node(id);
    if (const auto* forward = node.op.as<ops::Conv>()) {
      adopt_conv(graph, id, forward->window, false);
    } else if (const auto* transposed = node.op.as<ops::ConvTranspose>()) {
      adopt_conv(graph, id, transposed->window, true);
    } else if (const auto* gradient = node.op.as<ops::ConvFilterGradient>()) {
      const Shape image = graph.shape(node.inputs[0]);
      const Shape incoming = graph.shape(node.inputs[1]);
      const Algorithm algorithm = algorithm_for(gradient->window, image, incoming);
      graph.replace_node(id, FusedFilterGradient{gradient->window, algorithm, {image.extent()}, {incoming.extent()}},
                         node.inputs);
    } else if (const auto* pool = node.op.as<ops::MaxPool>()) {
      graph.replace_node(id, FusedPool{pool->window}, node.inputs);
    } else if (const auto* unpool = node.op.as<ops::MaxPoolGradient>()) {
      graph.replace_node(id, FusedPoolGradient{{unpool->window}}, node.inputs);
    }
  }
}

void lower(Graph& graph) {
  adopt_windows(graph);
  for (NodeId id = 0, count = graph.size(); id < count; ++id) {
    const Node node = graph.node(id);
    const auto* conv = node.op.as<FusedConv>();
    if (conv == nullptr) continue;
    graph.set_origin(node.origin);
    const Value packed = graph.add(packing_for(conv->form), {node.inputs[0]});
    graph.node(id).inputs[0] = packed;
  }
  remove_dead_code(graph);
}

}  // namespace delta::cpu
