#include "delta/backends/cpu/fusion.h"

#include "delta/backends/cpu/conv/operations.h"
#include "delta/backends/cpu/kernels/runs.h"

namespace delta::cpu {
namespace {

void adopt_conv(Graph& graph, NodeId id, const Sliding& window, bool transposed) {
  const Value image = graph.node(id).inputs[0];
  const Value filter = graph.node(id).inputs[1];
  const Shape output = graph.shape({id, 0});
  const ConvForm form{window, transposed, choose_algorithm(window, graph.shape(image), output), {output.channels()}};
  graph.replace_node(id, FusedConv{form, output.extent(), {graph.shape(image).extent()}}, {filter, image});
}

// Padding only decides a transposed convolution's phases. Without the rest of it, the programs for a scene's corners,
// edges and middle share one packed filter.
PackFilter packing_for(ConvForm form) {
  for (const Axis axis : kAxes) form.window.before[axis] %= form.transposed ? form.window.stride[axis] : 1;
  form.window.after = {};
  return {form};
}

using Kind = ops::Binary::Kind;

// Turns convolutions and poolings into the backend's own operations, with nothing fused yet.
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
      const Algorithm algorithm = choose_algorithm(gradient->window, image, incoming);
      graph.replace_node(id, FusedFilterGradient{gradient->window, algorithm, {image.extent()}, {incoming.extent()}},
                         node.inputs);
    } else if (const auto* pool = node.op.as<ops::MaxPool>()) {
      graph.replace_node(id, FusedPool{pool->window}, node.inputs);
    } else if (const auto* unpool = node.op.as<ops::MaxPoolGradient>()) {
      graph.replace_node(id, FusedPoolGradient{{unpool->window}}, node.inputs);
    }
  }
}

void join_affine_and_relu(const Site& site) {
  if (!is_relu<ops::Unary>(site.node.op) || !site.source(site.node.inputs[0]).op.is<ops::Affine>()) return;
  site.absorb(site.node.inputs[0]);
  site.graph.replace_node(site.id, AffineRelu{}, site.source(site.node.inputs[0]).inputs);
}

// If `gradient` came through the ReLU of an AffineRelu of `image`: the gradient before that, image, scale and shift.
std::optional<std::vector<Value>> before_gate(const Site& site, Value gradient, Value image) {
  const Node& gate = site.source(gradient);
  if (!is_relu<ops::UnaryGradient>(gate.op)) return std::nullopt;
  const Node& forward = site.source(gate.inputs[1]);
  if (!forward.op.is<AffineRelu>() || forward.inputs[0] != image) return std::nullopt;
  return std::vector{gate.inputs[0], image, forward.inputs[1], forward.inputs[2]};
}

void gate_sums(const Site& site) {
  if (!site.node.op.is<ops::AffineSums>()) return;
  if (const auto inputs = before_gate(site, site.node.inputs[0], site.node.inputs[1])) {
    site.absorb(site.node.inputs[0]);
    site.graph.replace_node(site.id, GatedSums{}, *inputs);
  }
}

// gradient * scale + affine(image, slope, offset)
void join_norm_gradient(const Site& site) {
  if (!site.is_add() || !is_binary(site.graph, site.node.inputs[0], Kind::multiply)) return;
  const Node& direct = site.source(site.node.inputs[0]);
  const Node& indirect = site.source(site.node.inputs[1]);
  if (!indirect.op.is<ops::Affine>()) return;
  const Value gradient = direct.inputs[0];
  const Value scale = direct.inputs[1];
  const Value image = indirect.inputs[0];
  const Graph& graph = site.graph;
  if (graph.type(gradient) != graph.type(image) || graph.type(scale) != graph.type(indirect.inputs[1])) return;

  const auto gated = before_gate(site, gradient, image);
  const bool relu = gated && (*gated)[2] == scale;
  // Without a ReLU the shift is not read.
  std::vector<Value> inputs = relu ? *gated : std::vector{gradient, image, scale, scale};
  inputs.insert(inputs.end(), {indirect.inputs[1], indirect.inputs[2]});
  if (relu) site.absorb(gradient);
  site.graph.replace_node(site.id, NormGradient{relu}, inputs);
}

void normalize_in_pool(const Site& site) {
  const std::vector<Value>& given = site.node.inputs;
  std::vector<Value> inputs;
  if (auto pool = copy_of<FusedPool>(site.node.op)) {
    pool->prelude = read_through(site, given[0], inputs);
    site.graph.replace_node(site.id, *pool, inputs);
  } else if (auto unpool = copy_of<FusedPoolGradient>(site.node.op)) {
    inputs = {given[0]};
    unpool->pool.prelude = read_through(site, given[1], inputs);
    site.graph.replace_node(site.id, *unpool, inputs);
  }
}

// The gradient of a skip connection meets that of the pooling beside it.
void accumulate_pool_gradient(const Site& site) {
  if (!site.is_add() || site.graph.type(site.node.inputs[0]) != site.graph.type(site.node.inputs[1])) return;
  for (const size_t side : {0, 1}) {
    const Value term = site.node.inputs[side];
    auto unpool = copy_of<FusedPoolGradient>(site.source(term).op);
    if (!unpool || unpool->accumulates || !site.uses.is_single(term)) continue;
    unpool->accumulates = true;
    std::vector<Value> inputs = site.source(term).inputs;
    inputs.push_back(site.node.inputs[1 - side]);
    site.absorb(term);
    return site.graph.replace_node(site.id, *unpool, inputs);
  }
}

// Only what has no other reader: the rest is stored anyway.
template <class Fused>
void prepare_in_depthwise(const Site& site) {
  const auto* plain = site.node.op.as<decltype(Fused::plain)>();
  if (plain == nullptr) return;
  Fused fused{{*plain}};
  std::vector<Value> inputs = site.node.inputs;
  if (site.uses.is_single(inputs[0]) && site.source(inputs[0]).op.template is<ops::Unary>()) {
    fused.activation = copy_of<ops::Unary>(site.source(inputs[0]).op);
    site.absorb(inputs[0]);
    inputs[0] = site.source(inputs[0]).inputs[0];
  }
  if (site.uses.is_single(inputs[0])) {
    std::vector<Value> read;
    fused.prelude = read_through(site, inputs[0], read);
    inputs[0] = read[0];
    inputs.insert(inputs.end(), read.begin() + 1, read.end());
  }
  if (inputs != site.node.inputs) site.graph.replace_node(site.id, fused, inputs);
}

// In passes over memory, roughly.
std::optional<int> cost_to_recompute(const Operation& op) {
  if (const auto* unary = op.as<ops::Unary>()) {
    const Function function = unary->function;
    return function == Function::relu || function == Function::leaky_relu || function == Function::abs ? 1 : 4;
  }
  if (op.is<ops::Binary>() || op.is<ops::Affine>() || op.is<AffineRelu>()) return 1;
  if (op.is<ops::Concatenate>() || op.is<ops::UpSample>() || op.is<ops::Remap>()) return 2;
  return std::nullopt;
}

std::optional<Node> chain_node(const Graph& graph, const NodeChain& found) {
  std::vector<Value> inputs;
  size_t most_slots = 0;
  for (const NodeId step : found.steps) {
    most_slots += graph.node(step).inputs.size() + 1;
    for (const Value input : graph.node(step).inputs) {
      const bool is_inside = found.steps.contains(input.node);
      if (is_inside && is_summing(graph.node(input.node).op)) return std::nullopt;
      if (!is_inside && std::ranges::count(inputs, input) == 0) inputs.push_back(input);
    }
  }
  if (most_slots > Chain::kMostSlots) return std::nullopt;

  Chain chain{std::ssize(inputs)};
  std::vector<Value> slots = inputs;
  for (const NodeId step : found.steps) {
    if (found.results.contains(step)) chain.results.push_back(std::ssize(chain.steps));
    chain.steps.push_back({graph.node(step).op, {}});
    for (const Value input : graph.node(step).inputs) {
      chain.steps.back().operands.push_back(std::ranges::find(slots, input) - slots.begin());
    }
    slots.push_back({step, 0});
  }
  return Node{chain, inputs};
}

}  // namespace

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

Prelude read_through(const Site& site, Value value, std::vector<Value>& inputs) {
  const Node& source = site.source(value);
  if (!source.op.is<AffineRelu>() && !source.op.is<ops::Affine>()) {
    inputs.push_back(value);
    return Prelude::none;
  }
  inputs.insert(inputs.end(), source.inputs.begin(), source.inputs.end());
  site.absorb(value);
  return source.op.is<AffineRelu>() ? Prelude::affine_relu : Prelude::affine;
}

void apply_rules(Graph& graph, std::initializer_list<void (*)(const Site&)> rules) {
  for (const auto rule : rules) {
    const UseCounts uses(graph);
    for (NodeId id = 0; id < graph.size(); ++id) rule({graph, uses, id, graph.node(id)});
    remove_dead_code(graph);
  }
}

void fuse(Graph& graph) {
  distribute_over_gradient_sums(graph);
  adopt_windows(graph);
  apply_rules(graph, {join_affine_and_relu, gate_sums, join_norm_gradient, normalize_in_pool});
  fuse_convolutions(graph);
  apply_rules(graph, {accumulate_pool_gradient});
  // Only now is it known what the backward pass reads.
  recompute_cheap_values(graph, cost_to_recompute);
  apply_rules(graph, {prepare_in_depthwise<FusedDepthwise>, prepare_in_depthwise<FusedDepthwiseFilterGradient>});
  join_chains(graph, {.shape_of = chained_shape, .joined = chain_node, .gives_several_results = true});
}

}  // namespace delta::cpu
