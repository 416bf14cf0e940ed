#include "delta/backends/cpu/fusion.h"

#include <optional>

#include "delta/backends/cpu/fused_ops.h"
#include "delta/compiler/passes.h"
#include "delta/graph/ops/all.h"

namespace delta::cpu {
namespace {

using Kind = ops::Binary::Kind;

// A rule looks at one node, and changes the graph if it matches.
struct Site {
  Graph& graph;
  const UseCounts& uses;
  NodeId id;
  const Node node;

  const Node& source(Value value) const { return graph.node(value.node); }
  void absorb(Value value) const { graph.node(id).origin.absorb(source(value).origin); }
  bool is_add() const { return is_binary(graph, {id, 0}, Kind::add); }
};

template <class Op>
bool is_relu(const Operation& op) {
  return op.is<Op>() && op.as<Op>()->function == Function::relu;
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

Prelude prelude_of(const Node& node) {
  return node.op.is<AffineRelu>() ? Prelude::affine_relu : node.op.is<ops::Affine>() ? Prelude::affine : Prelude::none;
}

// Appends the inputs through which `value` is read, and gives what is to be done to them.
Prelude read_through(const Site& site, Value value, std::vector<Value>& inputs) {
  const Node& source = site.source(value);
  const Prelude prelude = prelude_of(source);
  if (prelude == Prelude::none) {
    inputs.push_back(value);
  } else {
    inputs.insert(inputs.end(), source.inputs.begin(), source.inputs.end());
    site.absorb(value);
  }
  return prelude;
}

void collect_parts(const Site& site, Value value, Extent repeat, VirtualImage& image, std::vector<Value>& inputs) {
  const Node& source = site.source(value);
  const auto* up_sample = source.op.as<ops::UpSample>();
  // A part takes up whole blocks, so a crowd of them, as nested concatenations can give, is better stored.
  constexpr size_t kMostParts = 16;
  const bool joins = source.op.is<ops::Concatenate>() && image.parts.size() + source.inputs.size() <= kMostParts;
  if (up_sample == nullptr && !joins) {
    image.parts.push_back({read_through(site, value, inputs), repeat});
    return;
  }
  site.absorb(value);
  if (up_sample != nullptr) repeat = {repeat.rows * up_sample->factor.rows, repeat.columns * up_sample->factor.columns};
  for (const Value part : source.inputs) collect_parts(site, part, repeat, image, inputs);
}

VirtualImage virtual_image(const Site& site, Value value, std::vector<Value>& inputs) {
  VirtualImage image{{}};
  collect_parts(site, value, {1, 1}, image, inputs);
  return image;
}

template <class Op>
std::optional<Op> copy_of(const Operation& op) {
  return op.is<Op>() ? std::optional(*op.as<Op>()) : std::nullopt;
}

void absorb_inputs(const Site& site) {
  const std::vector<Value>& given = site.node.inputs;
  std::vector<Value> inputs;
  if (auto conv = copy_of<FusedConv>(site.node.op)) {
    inputs = {given[0]};
    conv->image = virtual_image(site, given[1], inputs);
    site.graph.replace_node(site.id, *conv, inputs);
  } else if (auto gradient = copy_of<FusedFilterGradient>(site.node.op)) {
    gradient->image = virtual_image(site, given[0], inputs);
    gradient->incoming = virtual_image(site, given[1], inputs);
    site.graph.replace_node(site.id, *gradient, inputs);
  } else if (auto pool = copy_of<FusedPool>(site.node.op)) {
    pool->prelude = read_through(site, given[0], inputs);
    site.graph.replace_node(site.id, *pool, inputs);
  } else if (auto unpool = copy_of<FusedPoolGradient>(site.node.op)) {
    inputs = {given[0]};
    unpool->pool.prelude = read_through(site, given[1], inputs);
    site.graph.replace_node(site.id, *unpool, inputs);
  }
}

// The convolution that gives the node's first input, if it has no other output.
std::optional<FusedConv> conv_before(const Site& site) {
  if (site.node.inputs.empty() || site.source(site.node.inputs[0]).types.size() != 1) return std::nullopt;
  return copy_of<FusedConv>(site.source(site.node.inputs[0]).op);
}

// Has that convolution give the node's outputs, as its own from `first_output` on.
void hand_to_conv(const Site& site, const FusedConv& conv, int first_output = 0) {
  const NodeId target = site.node.inputs[0].node;
  std::vector<Value> inputs = site.graph.node(target).inputs;
  inputs.insert(inputs.end(), site.node.inputs.begin() + 1, site.node.inputs.end());
  site.graph.replace_node(target, conv, inputs);
  site.graph.node(target).origin.absorb(site.node.origin);
  site.graph.replace_uses([&](Value value) {
    return value.node == site.id ? Value{target, first_output + value.output} : value;
  });
}

void absorb_bias(const Site& site) {
  auto conv = conv_before(site);
  if (!conv || conv->bias || !site.is_add() || !site.uses.is_single(site.node.inputs[0])) return;
  if (site.graph.shape(site.node.inputs[1]) != Shape{site.graph.shape(site.node.inputs[0]).channels()}) return;
  conv->bias = true;
  hand_to_conv(site, *conv);
}

void absorb_relu(const Site& site) {
  auto conv = conv_before(site);
  if (!conv || !is_relu<ops::Unary>(site.node.op) || !site.uses.is_single(site.node.inputs[0])) return;
  conv->relu = true;
  hand_to_conv(site, *conv);
}

void absorb_moments(const Site& site) {
  auto conv = conv_before(site);
  if (!conv || !site.node.op.is<ops::Moments>()) return;
  conv->moments = true;
  hand_to_conv(site, *conv, 1);
}

void absorb_split(const Site& site) {
  auto conv = conv_before(site);
  if (!conv || !site.node.op.is<ops::Split>() || !site.uses.is_single(site.node.inputs[0])) return;
  conv->form.output_parts = site.node.op.as<ops::Split>()->channels;
  hand_to_conv(site, *conv);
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

}  // namespace

void fuse(Graph& graph) {
  adopt_windows(graph);
  // The order is that of a convolution's own work: reading, then bias, ReLU and statistics.
  for (const auto rule : {join_affine_and_relu, gate_sums, join_norm_gradient, absorb_inputs, absorb_bias, absorb_relu,
                          absorb_moments, absorb_split, accumulate_pool_gradient}) {
    const UseCounts uses(graph);
    for (NodeId id = 0; id < graph.size(); ++id) rule({graph, uses, id, graph.node(id)});
    remove_dead_code(graph);
  }
}

}  // namespace delta::cpu
