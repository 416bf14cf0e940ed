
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

}  // namespace

// The order is that of a convolution's own work: reading, then bias, ReLU and statistics.
void fuse_convolutions(Graph& graph) {
  apply_rules(graph, {absorb_inputs, absorb_bias, absorb_relu, absorb_moments, absorb_split, absorb_sums_of_four});
}

}  // namespace delta::cpu
