// Has each convolution do the work of the nodes before and after it.
#include <algorithm>

#include "delta/backends/cpu/conv/operations.h"
#include "delta/backends/cpu/fusion.h"

namespace delta::cpu {
namespace {

bool is_crop(const ops::Remap* remap) {
  if (remap == nullptr || remap->kind != Remapping::zeros || remap->transposed) return false;
  return fits_in(max(remap->window.before, remap->window.after), {});
}

// `view` is how the image sees `value`.
void collect_parts(const Site& site, Value value, VirtualImage::Part view, VirtualImage& image,
                   std::vector<Value>& inputs) {
  const Node& source = site.source(value);
  // A part takes up whole blocks, so a crowd of them, as nested concatenations can give, is better stored.
  constexpr size_t kMostParts = 16;
  if (const auto* up_sample = source.op.as<ops::UpSample>()) {
    view.repeat = view.repeat * up_sample->factor;
  } else if (const auto* crop = source.op.as<ops::Remap>(); is_crop(crop)) {
    view.offset = view.offset - crop->window.before * view.repeat;
  } else if (!source.op.is<ops::Concatenate>() || image.parts.size() + source.inputs.size() > kMostParts) {
    view.prelude = read_through(site, value, inputs);
    image.parts.push_back(view);
    return;
  }
  site.absorb(value);
  for (const Value part : source.inputs) collect_parts(site, part, view, image, inputs);
}

VirtualImage virtual_image(const Site& site, Value value, std::vector<Value>& inputs) {
  VirtualImage image{site.graph.shape(value).extent(), {}};
  collect_parts(site, value, {}, image, inputs);
  return image;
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
  }
}

// The convolution that gives the node's first input, if it has no other output. Unless `is_shared`, the node
// must be its only reader.
std::optional<FusedConv> conv_before(const Site& site, bool is_shared = false) {
  const Value input = site.node.inputs[0];
  if (site.source(input).types.size() != 1 || !(is_shared || site.uses.is_single(input))) return std::nullopt;
  return copy_of<FusedConv>(site.source(input).op);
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
  auto conv = site.is_add() ? conv_before(site) : std::nullopt;
  if (!conv || conv->bias) return;
  if (site.graph.shape(site.node.inputs[1]) != Shape{site.graph.shape(site.node.inputs[0]).channels()}) return;
  conv->bias = true;
  hand_to_conv(site, *conv);
}

void absorb_relu(const Site& site) {
  auto conv = is_relu<ops::Unary>(site.node.op) ? conv_before(site) : std::nullopt;
  if (!conv) return;
  conv->relu = true;
  hand_to_conv(site, *conv);
}

void absorb_moments(const Site& site) {
  auto conv = site.node.op.is<ops::Moments>() ? conv_before(site, true) : std::nullopt;
  if (!conv) return;
  conv->moments = true;
  hand_to_conv(site, *conv, 1);
}

void absorb_split(const Site& site) {
  auto conv = site.node.op.is<ops::Split>() ? conv_before(site) : std::nullopt;
  if (!conv) return;
  conv->form.output_parts = site.node.op.as<ops::Split>()->channels;
  hand_to_conv(site, *conv);
}

void absorb_sums_of_four(const Site& site) {
  const auto* sums = site.node.op.as<ops::UpSampleGradient>();
  if (sums == nullptr || sums->factor != Extent{2, 2} || !site.uses.is_single(site.node.inputs[0])) return;
  const Value part = site.node.inputs[0];
  auto conv = copy_of<FusedConv>(site.source(part).op);
  if (!conv || !is_winograd(conv->form.algorithm) || conv->bias || conv->relu || conv->moments ||
      conv->is_summed(part.output))
    return;
  conv->summed_parts.push_back(part.output);
  hand_to_conv(site, *conv, part.output);
}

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

// The order is that of a convolution's own work: reading, then bias, ReLU and statistics.
void fuse_convolutions(Graph& graph) {
  apply_rules(graph, {absorb_inputs, absorb_bias, absorb_relu, absorb_moments, absorb_split, absorb_sums_of_four});
}

// Where several convolutions read one joined or up-sampled image, their gradients are added and then taken apart. Taken
// apart first, each is split as its convolution writes it, and what is left to add is smaller.
void distribute_over_gradient_sums(Graph& graph) {
  distribute<ops::Split>(graph, [](const Operation& op) { return op.is<ops::ConvTranspose>(); });
  distribute<ops::UpSampleGradient>(
      graph, [](const Operation& op) { return op.is<ops::ConvTranspose>() || op.is<ops::Split>(); });
}

}  // namespace delta::cpu
