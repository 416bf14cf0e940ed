#include "delta/conformance/networks.h"

namespace delta::conformance {
namespace {

Value random_layer(Experiment& e, Value x, RandomStream& random, bool training) {
  const int64_t filters = 1 + random.below(20);
  const Extent size{1 + random.below(4), 1 + random.below(4)};
  constexpr std::array kActivations{Function::swish, Function::gelu, Function::leaky_relu,
                                    Function::elu,   Function::tanh, Function::relu};
  const Function activation = kActivations[random.below(std::ssize(kActivations))];
  switch (random.below(13)) {
    case 0: return conv_block(e, x, filters, training);
    case 1: return apply(e.graph, Function::relu, biased(e, convolved(e, x, size, filters)));
    case 2: return convolved(e, x, size, filters, {.dilation = {2, 1}, .padding = Padding::same});
    case 3: return normalized(e, biased(e, convolved(e, x, {3, 3}, filters)), training);
    case 4: return add(e.graph, x, conv_block(e, x, channels_of(e, x), training));
    case 5: return apply(e.graph, Function::tanh, normalized(e, x, training));
    case 6: return convolved(e, pad(e.graph, x, {1, 0}, {1, 1}, Remapping::symmetric), {3, 2}, filters, {});
    case 7:
      // Its pooling needs the whole image, as a batch's statistics do.
      if (training) return inverted_bottleneck(e, x, filters, activation, true);
      x = apply(e.graph, activation, normalized(e, x, false), 0.3);
      [[fallthrough]];
    case 8: return depthwise_conv(e.graph, x, e.weight({size.rows, size.columns, channels_of(e, x), 1}), kSame);
    case 9:
      return apply(e.graph, activation,
                   add(e.graph, normalized(e, convolved(e, x, size, channels_of(e, x)), training), x), 0.3);
    case 10: return multiply(e.graph, x, apply(e.graph, activation, normalized(e, x, training), 0.3));
    case 11: return add(e.graph, convolved(e, x, size, filters), conv_block(e, x, filters, training));
    default: return concatenate(e.graph, {conv_block(e, x, filters, training), x});
  }
}

Value random_level(Experiment& e, Value x, RandomStream& random, bool training, std::span<const Extent> strides) {
  const Value skip = random_layer(e, x, random, training);
  if (strides.empty()) return skip;
  const Extent stride = strides[0];
  const Extent size{1 + random.below(4), 1 + random.below(4)};
  const ConvOptions strided{.stride = stride, .padding = Padding::same};
  const Value down = random.below(2) == 0   ? max_pool(e.graph, skip, size, stride, Padding::same)
                     : random.below(2) == 0 ? average_pool(e.graph, skip, size, stride, Padding::same)
                                            : convolved(e, skip, size, 6, strided);
  const Value low = random_level(e, down, random, training, strides.subspan(1));
  const Value up = random.below(2) == 0 ? (random.below(2) == 0 ? up_sample : up_sample_bilinear)(e.graph, low, stride)
                                        : conv_transpose(e.graph, low, e.filter(size, 5, channels_of(e, low)), strided);
  return random_layer(e, concatenate(e.graph, {skip, up}), random, training);
}

}  // namespace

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

Value random_network(Experiment& e, Value image, uint64_t seed, bool training) {
  RandomStream random(seed, 0, 0, "network");
  const std::array strides{Extent{2, 2}, Extent{1 + random.below(3), 1 + random.below(3)}};
  return random_level(e, image, random, training, strides);
}

}  // namespace delta::conformance
