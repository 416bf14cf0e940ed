#include "tests/delta/cases.h"

#include <fmt/core.h>

namespace delta::testing {
namespace {

constexpr ConvOptions kSame{.padding = Padding::same};

int64_t channels_of(const Experiment& e, Value image) { return e.graph.shape(image).channels(); }

Value normalized(Experiment& e, Value image, bool training) {
  const Shape channels{channels_of(e, image)};
  const Statistics statistics =
      training ? moments(e.graph, image) : Statistics{e.weight(channels), e.weight(channels, 0.5, 2)};
  return batch_norm(e.graph, image, statistics, e.weight(channels, -1.5, 1.5), e.weight(channels), 1e-3);
}

Value convolved(Experiment& e, Value image, Extent size, int64_t filters, const ConvOptions& options = kSame) {
  return conv(e.graph, image, e.filter(size, channels_of(e, image), filters), options);
}

Value biased(Experiment& e, Value image) { return add(e.graph, image, e.weight({channels_of(e, image)})); }

struct ConvRow {
  Shape image;
  Extent size;
  int64_t filters;
  ConvOptions options;
};

void add_convolutions(std::vector<Case>& table) {
  const std::vector<ConvRow> rows = {
      {{2, 9, 11, 5}, {3, 3}, 7, kSame},
      {{1, 1, 1, 4}, {3, 3}, 3, kSame},
      {{3, 6, 5, 16}, {3, 3}, 32, {}},
      {{1, 13, 70, 17}, {3, 3}, 33, kSame},
      {{2, 7, 6, 150}, {3, 3}, 141, kSame},
      {{3, 70, 66, 3}, {3, 3}, 4, kSame},
      {{2, 8, 9, 1}, {3, 3}, 1, kSame},
      {{2, 19, 53, 13}, {1, 1}, 70, {}},
      {{2, 9, 8, 20}, {2, 2}, 9, {.stride = {2, 2}}},
      {{1, 12, 11, 6}, {3, 3}, 18, {.stride = {2, 2}, .padding = Padding::same}},
      {{1, 9, 10, 3}, {1, 1}, 5, {.stride = {2, 3}, .padding = Padding::same}},
      {{1, 11, 13, 4}, {4, 2}, 6, {.stride = {3, 1}, .padding = Padding::same}},
      {{1, 10, 55, 9}, {7, 7}, 17, kSame},
      {{2, 9, 12, 8}, {3, 3}, 8, {.dilation = {2, 3}, .padding = Padding::same}},
      {{1, 15, 14, 2}, {3, 5}, 3, {.stride = {2, 2}, .dilation = {2, 2}}},
      {{2, 67, 64, 2}, {2, 1}, 2, kSame},
      {{1, 5, 6, 70}, {1, 2}, 81, {}},
      {{2, 29, 37, 19}, {7, 7}, 21, kSame},
      {{1, 40, 75, 33}, {4, 5}, 30, {}},
      {{2, 21, 20, 7}, {13, 8}, 13, kSame},
      {{3, 120, 99, 5}, {7, 7}, 8, kSame},
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    const ConvRow row = rows[i];
    const std::string name = fmt::format("{}_{}_{}_to_{}", i, to_string(row.size), row.image[3], row.filters);
    const auto image = [row](Experiment& e) { return e.image(row.image[0], row.image[1], row.image[2], row.image[3]); };
    table.push_back(
        {"conv_" + name, [=](Experiment& e) { e.output(convolved(e, image(e), row.size, row.filters, row.options)); }});
    table.push_back({"conv_transpose_" + name, [=](Experiment& e) {
                       const Value filter = e.filter(row.size, row.filters, row.image[3]);
                       e.output(conv_transpose(e.graph, image(e), filter, row.options));
                     }});
  }
}

// Channel counts below, at and beyond a vector, with enough pixels for several tasks.
void add_for_channels(std::vector<Case>& table, const std::string& name,
                      const std::function<void(Experiment&, Value)>& build) {
  for (const int64_t channels : {1, 5, 32, 83}) {
    table.push_back({fmt::format("{}_{}", name, channels),
                     [=](Experiment& e) { build(e, e.image(2, 21, channels == 5 ? 170 : 13, channels)); }});
  }
}

void add_elementwise(std::vector<Case>& table) {
  add_for_channels(table, "arithmetic", [](Experiment& e, Value x) {
    const Value per_channel = e.weight({channels_of(e, x)}, 1, 2);
    const Value scalar = e.weight({}, 1, 2);
    e.output(divide(e.graph, subtract(e.graph, per_channel, x), add(e.graph, multiply(e.graph, x, x), scalar)));
    e.output(multiply(e.graph, scalar, divide(e.graph, x, per_channel)));
  });
  add_for_channels(table, "sums", [](Experiment& e, Value x) {
    e.output(sum(e.graph, x));
    e.output(broadcast(e.graph, sum_per_channel(e.graph, x), e.graph.shape(x)));
  });
  add_for_channels(table, "activations", [](Experiment& e, Value x) {
    for (const Function function : {Function::relu, Function::sigmoid, Function::tanh}) {
      e.output(apply(e.graph, function, multiply(e.graph, x, 6)));
    }
    e.output(apply(e.graph, Function::inverse_root, add(e.graph, x, 1.5)));
  });
  add_for_channels(table, "batch_norm", [](Experiment& e, Value x) { e.output(normalized(e, x, true)); });
  add_for_channels(table, "batch_norm_relu",
                   [](Experiment& e, Value x) { e.output(apply(e.graph, Function::relu, normalized(e, x, true))); });
  add_for_channels(table, "dropout", [](Experiment& e, Value x) { e.output(dropout(e.graph, x, e.key(), 0.3, "a")); });
}

void add_broadcasts_and_functions(std::vector<Case>& table) {
  add_for_channels(table, "broadcasts", [](Experiment& e, Value x) {
    const Shape shape = e.graph.shape(x);
    for (const Shape& small :
         {Shape{2, 1, 1, shape[3]}, shape.with_channels(1), Shape{shape[1], 1, shape[3]}, Shape{2, 1, 1, 1}}) {
      e.output(multiply(e.graph, e.weight(small), x));
      e.output(mean_to(e.graph, x, small));
    }
    e.output(subtract(e.graph, sum_over_channels(e.graph, x), e.weight({shape[3]})));
  });
  add_for_channels(table, "extremes", [](Experiment& e, Value x) {
    const Value other = e.weight({channels_of(e, x)});
    e.output(add(e.graph, maximum(e.graph, x, other), clip(e.graph, x, -0.5, 0.25)));
    e.output(multiply(e.graph, greater(e.graph, other, x), minimum(e.graph, other, square(e.graph, x))));
  });
  table.push_back({"functions", [](Experiment& e) {
                     const Value x = e.image(2, 9, 7, 3, -6, 6);
                     for (const Function function : {Function::exp, Function::abs, Function::leaky_relu, Function::elu,
                                                     Function::softplus, Function::swish, Function::gelu}) {
                       e.output(apply(e.graph, function, x,
                                      function == Function::leaky_relu || function == Function::elu ? 0.3 : 0));
                     }
                     const Value positive = e.image(2, 9, 7, 3, 0.1, 5);
                     for (const Function function : {Function::root, Function::log})
                       e.output(apply(e.graph, function, positive));
                     e.output(apply(e.graph, Function::power, positive, 0.7));
                   }});
  add_for_channels(table, "noise", [](Experiment& e, Value x) {
    e.output(multiply(e.graph, x, normal_noise(e.graph, x, e.key(), "a")));
  });
  table.push_back({"reshape", [](Experiment& e) {
                     const Value x = e.image(2, 6, 4, 3);
                     e.output(softmax(e.graph, reshape(e.graph, apply(e.graph, Function::tanh, x),
                                                       {2, e.graph.shape(x).elements() / 2})));
                   }});
}

void add_taps(std::vector<Case>& table) {
  add_for_channels(table, "depthwise", [](Experiment& e, Value x) {
    const int64_t channels = channels_of(e, x);
    e.output(depthwise_conv(e.graph, x, e.weight({3, 3, channels, 1}), kSame));
    e.output(depthwise_conv(e.graph, x, e.weight({5, 4, channels, 1}), {.stride = {2, 3}, .padding = Padding::same}));
    e.output(depthwise_conv(e.graph, x, e.weight({2, 3, channels, 1}), {.dilation = {3, 2}}));
  });
  add_for_channels(table, "pad", [](Experiment& e, Value x) {
    for (const Remapping fill : {Remapping::zeros, Remapping::reflect, Remapping::symmetric})
      e.output(pad(e.graph, x, {2, 0}, {1, 3}, fill));
    e.output(pad(e.graph, x, {-2, -1}, {0, -4}));
  });
  add_for_channels(table, "average_and_resize", [](Experiment& e, Value x) {
    e.output(average_pool(e.graph, x, {3, 2}, {2, 2}, Padding::same));
    e.output(up_sample_bilinear(e.graph, x, {2, 3}));
    for (const Remapping method : {Remapping::bilinear, Remapping::nearest})
      e.output(resize(e.graph, x, {8, 30}, method));
  });
  table.push_back(
      {"groups", [](Experiment& e) {
         const Value x = apply(e.graph, Function::relu, biased(e, convolved(e, e.image(2, 7, 9, 3), {3, 3}, 23)));
         const std::vector<Value> parts = split(e.graph, x, {4, 17, 2});
         e.output(concatenate(e.graph, {convolved(e, parts[1], {3, 3}, 5), convolved(e, parts[0], {1, 1}, 2)}));
       }});
}

void add_classes(std::vector<Case>& table) {
  add_for_channels(table, "softmax",
                   [](Experiment& e, Value x) { e.output(softmax(e.graph, multiply(e.graph, x, 9))); });
  add_for_channels(table, "cross_entropy", [](Experiment& e, Value x) {
    const int64_t classes = channels_of(e, x);
    std::vector<double> weights(classes, 2);
    weights[0] = 0.25;
    const Value labels = e.labels_for(x, classes);
    const Value loss = cross_entropy(e.graph, multiply(e.graph, x, 9), labels, e.given({{classes}, e.dtype}, weights));
    // So that the gradient is not lost in the tolerance.
    e.output(multiply(e.graph, loss, 1000));
  });
  table.push_back({"look_up", [](Experiment& e) {
                     const Value x = e.image(2, 9, 7, 2);
                     const Value rows = e.given({{3, 2}, e.dtype}, {1, 2, 3, 4, 5, 6});
                     e.output(multiply(e.graph, x, look_up(e.graph, e.labels_for(x, 3), rows)));
                   }});
}

void add_pixel_moves(std::vector<Case>& table) {
  add_for_channels(table, "max_pool", [](Experiment& e, Value x) {
    e.output(max_pool(e.graph, x, {2, 2}, {2, 2}));
    e.output(max_pool(e.graph, x, {3, 3}, {2, 2}, Padding::same));
    e.output(max_pool(e.graph, x, {2, 3}, {4, 1}, Padding::same));
  });
  add_for_channels(table, "up_sample", [](Experiment& e, Value x) { e.output(up_sample(e.graph, x, {2, 3})); });
  add_for_channels(table, "concatenate", [](Experiment& e, Value x) {
    e.output(concatenate(e.graph, {x, multiply(e.graph, x, 2), convolved(e, x, {1, 1}, 3)}));
  });
}

void add_updates(std::vector<Case>& table) {
  const Shape shape{3, 3, 61, 67};
  const auto scalar = [](Experiment& e, double value) { return e.given({{}, e.dtype}, {value}); };
  table.push_back({"assign",
                   [=](Experiment& e) {
                     e.graph.add(ops::Assign{}, {e.weight(shape), e.weight(shape)});
                   },
                   false});
  for (const bool on : {false, true}) {
    const auto sgd = [=](Experiment& e) {
      e.graph.add(ops::SgdUpdate{0.9, on}, {e.weight(shape), e.weight(shape), e.weight(shape), scalar(e, 0.1)});
    };
    const auto adam = [=](Experiment& e) {
      e.graph.add(
          ops::AdamUpdate{.epsilon = 0.01, .weight_decay = on ? 0.2 : 0},
          {e.weight(shape), e.weight(shape), e.weight(shape, 0, 1), e.weight(shape), scalar(e, 0.1), scalar(e, 3)});
    };
    table.push_back({on ? "sgd_nesterov" : "sgd", sgd, false});
    table.push_back({on ? "adamw" : "adam", adam, false});
  }
}

// Where a ReLU's input is within rounding of zero, backends may rightly differ on its gradient. These have no such
// input.
void add_networks(std::vector<Case>& table) {
  for (const bool training : {false, true}) {
    table.push_back({training ? "unet_training" : "unet_frozen",
                     [=](Experiment& e) { e.output(small_unet(e, e.image(2, 12, 16, 3), training)); }});
  }
  table.push_back(
      {"unet_inference", [](Experiment& e) { e.output(small_unet(e, e.image(1, 36, 44, 3), false)); }, false});
  table.push_back({"moments_of_a_large_mean",
                   [](Experiment& e) {
                     const Value x = e.image(2, 30, 30, 2, 999, 1001);
                     e.output(moments(e.graph, x).variance);
                     const Value copy = conv(e.graph, x, e.given({{1, 1, 2, 2}, e.dtype}, {1, 0, 0, 1}));
                     e.output(moments(e.graph, copy).variance);
                   },
                   false});
}

Value random_layer(Experiment& e, Value x, RandomStream& random, bool training) {
  const int64_t filters = 1 + random.below(20);
  const Extent size{1 + random.below(4), 1 + random.below(4)};
  switch (random.below(9)) {
    case 0: return conv_block(e, x, filters, training);
    case 1: return apply(e.graph, Function::relu, biased(e, convolved(e, x, size, filters)));
    case 2: return convolved(e, x, size, filters, {.dilation = {2, 1}, .padding = Padding::same});
    case 3: return normalized(e, biased(e, convolved(e, x, {3, 3}, filters)), training);
    case 4: return add(e.graph, x, conv_block(e, x, channels_of(e, x), training));
    case 5: return apply(e.graph, Function::tanh, normalized(e, x, training));
    case 6: return depthwise_conv(e.graph, x, e.weight({size.rows, size.columns, channels_of(e, x), 1}), kSame);
    case 7: return convolved(e, pad(e.graph, x, {1, 0}, {1, 1}, Remapping::symmetric), {3, 2}, filters, {});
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

Experiment Case::experiment(DType dtype, int64_t zoom) const {
  Experiment e{dtype, zoom};
  build(e);
  if (has_gradient) e.differentiate();
  return e;
}

const std::vector<Case>& cases() {
  static const std::vector<Case> all = [] {
    std::vector<Case> table;
    for (const auto family : {add_convolutions, add_elementwise, add_broadcasts_and_functions, add_taps, add_classes,
                              add_pixel_moves, add_updates, add_networks}) {
      family(table);
    }
    return table;
  }();
  return all;
}

Value conv_block(Experiment& e, Value image, int64_t filters, bool training) {
  return apply(e.graph, Function::relu, normalized(e, convolved(e, image, {3, 3}, filters), training));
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

}  // namespace delta::testing
