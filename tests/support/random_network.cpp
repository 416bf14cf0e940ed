#include "tests/support/random_network.h"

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

Value random_network(Experiment& e, Value image, uint64_t seed, bool training) {
  RandomStream random(seed, 0, 0, "network");
  const std::array strides{Extent{2, 2}, Extent{1 + random.below(3), 1 + random.below(3)}};
  return random_level(e, image, random, training, strides);
}

}  // namespace delta::conformance
