#include "delta/conformance/networks.h"

namespace delta::conformance {

int64_t channels_of(const Experiment& e, Value image) { return e.graph.shape(image).channels(); }

Value normalized(Experiment& e, Value image, bool training) {
  const Shape channels{channels_of(e, image)};
  const Statistics statistics =
      training ? moments(e.graph, image) : Statistics{e.weight(channels), e.weight(channels, 0.5, 2)};
  return batch_norm(e.graph, image, statistics, e.weight(channels, -1.5, 1.5), e.weight(channels), 1e-3);
}

Value convolved(Experiment& e, Value image, Extent size, int64_t filters, const ConvOptions& options) {
  return conv(e.graph, image, e.filter(size, channels_of(e, image), filters), options);
}

Value biased(Experiment& e, Value image) { return add(e.graph, image, e.weight({channels_of(e, image)})); }

Value conv_block(Experiment& e, Value image, int64_t filters, bool training) {
  return apply(e.graph, Function::relu, normalized(e, convolved(e, image, {3, 3}, filters), training));
}

Value inverted_bottleneck(Experiment& e, Value image, int64_t filters, Function activation, bool training) {
  Graph& graph = e.graph;
  const auto activated = [&](Value x) { return apply(graph, activation, normalized(e, x, training), 0.3); };
  const Value expanded = activated(convolved(e, image, {1, 1}, filters));
  const Value mixed = activated(depthwise_conv(graph, expanded, e.weight({3, 3, filters, 1}), kSame));
  const Value squeezed = mean_to(graph, mixed, {graph.shape(image).batch(), 1, 1, filters});
  const Value gate = apply(graph, Function::sigmoid, biased(e, convolved(e, squeezed, {1, 1}, filters)));
  const Value projected = convolved(e, multiply(graph, mixed, gate), {1, 1}, channels_of(e, image));
  return add(graph, normalized(e, projected, training), image);
}

Value small_unet(Experiment& e, Value image, bool training) {
  Graph& graph = e.graph;
  const Value top = conv_block(e, image, 10, training);
  const Value middle = conv_block(e, max_pool(graph, top, {2, 2}, {2, 2}), 19, training);
  const Value bottom = conv_block(e, max_pool(graph, middle, {2, 2}, {2, 2}), 24, training);
  const Value raised = biased(e, conv_transpose(graph, bottom, e.filter({2, 2}, 7, 24), {.stride = {2, 2}}));
  const Value joined = conv_block(e, concatenate(graph, {middle, raised}), 18, training);
  const Value full = concatenate(graph, {top, up_sample(graph, joined, {2, 2})});
  const Value last = apply(graph, Function::relu, biased(e, convolved(e, full, {3, 3}, 9)));
  return biased(e, convolved(e, last, {1, 1}, 3));
}

}  // namespace delta::conformance
