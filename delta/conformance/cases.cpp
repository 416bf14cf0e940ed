// The table of operations.
#include <fmt/core.h>

#include "delta/conformance/self_test.h"

namespace delta::conformance {
namespace {

struct Table {
  using Build = std::function<void(Experiment&)>;

  void add(const std::string& name, const Build& build) { rows.push_back({name, build}); }
  void add_forward_only(const std::string& name, const Build& build) { rows.push_back({name, build, false}); }
  // Channel counts below, at and beyond a vector, with enough pixels for several tasks.
  void add_for_channels(const std::string& name, const std::function<void(Experiment&, Value)>& build) {
    for (const int64_t channels : {1, 5, 32, 83}) {
      add(fmt::format("{}_{}", name, channels),
          [=](Experiment& e) { build(e, e.image(2, 21, channels == 5 ? 170 : 13, channels)); });
    }
  }

  std::vector<Case> rows;
};

void add_elementwise(Table& table) {
  table.add_for_channels("arithmetic", [](Experiment& e, Value x) {
    const Value per_channel = e.weight({channels_of(e, x)}, 1, 2);
    const Value scalar = e.weight({}, 1, 2);
    e.output(divide(e.graph, subtract(e.graph, per_channel, x), add(e.graph, multiply(e.graph, x, x), scalar)));
    e.output(multiply(e.graph, scalar, divide(e.graph, x, per_channel)));
  });
  table.add_for_channels("sums", [](Experiment& e, Value x) {
    e.output(sum(e.graph, x));
    e.output(broadcast(e.graph, sum_to(e.graph, x, {channels_of(e, x)}), e.graph.shape(x)));
  });
  table.add_for_channels("activations", [](Experiment& e, Value x) {
    for (const Function function : {Function::relu, Function::sigmoid, Function::tanh}) {
      e.output(apply(e.graph, function, multiply(e.graph, x, 6)));
    }
    e.output(apply(e.graph, Function::inverse_root, add(e.graph, x, 1.5)));
  });
  table.add_for_channels("batch_norm", [](Experiment& e, Value x) { e.output(normalized(e, x, true)); });
  table.add_for_channels("batch_norm_relu", [](Experiment& e, Value x) {
    e.output(apply(e.graph, Function::relu, normalized(e, x, true)));
  });
  table.add_for_channels("dropout", [](Experiment& e, Value x) { e.output(dropout(e.graph, x, e.key(), 0.3, "a")); });
}

void add_broadcasts_and_functions(Table& table) {
  table.add_for_channels("broadcasts", [](Experiment& e, Value x) {
    const Shape shape = e.graph.shape(x);
    for (const Shape& small :
         {Shape{2, 1, 1, shape[3]}, shape.with_channels(1), Shape{shape[1], 1, shape[3]}, Shape{2, 1, 1, 1}}) {
      e.output(multiply(e.graph, e.weight(small), x));
      e.output(mean_to(e.graph, x, small));
    }
    e.output(subtract(e.graph, sum_over_channels(e.graph, x), e.weight({shape[3]})));
  });
  table.add_for_channels("extremes", [](Experiment& e, Value x) {
    const Value other = e.weight({channels_of(e, x)});
    e.output(add(e.graph, maximum(e.graph, x, other), clip(e.graph, x, -0.5, 0.25)));
    e.output(multiply(e.graph, greater(e.graph, other, x), minimum(e.graph, other, square(e.graph, x))));
  });
  table.add("functions", [](Experiment& e) {
    const Value x = e.image(2, 9, 7, 3, -6, 6);
    for (const Function function : {Function::exp, Function::abs, Function::leaky_relu, Function::elu,
                                    Function::softplus, Function::swish, Function::gelu}) {
      e.output(apply(e.graph, function, x, function == Function::leaky_relu || function == Function::elu ? 0.3 : 0));
    }
    const Value positive = e.image(2, 9, 7, 3, 0.1, 5);
    for (const Function function : {Function::root, Function::log}) e.output(apply(e.graph, function, positive));
    e.output(apply(e.graph, Function::power, positive, 0.7));
  });
  table.add_for_channels(
      "noise", [](Experiment& e, Value x) { e.output(multiply(e.graph, x, normal_noise(e.graph, x, e.key(), "a"))); });
  table.add("reshape", [](Experiment& e) {
    const Value x = e.image(2, 6, 4, 3);
    e.output(
        softmax(e.graph, reshape(e.graph, apply(e.graph, Function::tanh, x), {2, e.graph.shape(x).elements() / 2})));
  });
}

void add_chains(Table& table) {
  const std::map<std::string, Function> activations{
      {"swish", Function::swish}, {"gelu", Function::gelu}, {"leaky_relu", Function::leaky_relu},
      {"elu", Function::elu},     {"tanh", Function::tanh}, {"relu", Function::relu}};
  for (const auto& row : activations) {
    table.add("bottleneck_" + row.first, [function = row.second](Experiment& e) {
      e.output(inverted_bottleneck(e, e.image(3, 11, 13, 5), 21, function, true));
    });
  }
  table.add_for_channels("hard_swish", [](Experiment& e, Value x) {
    const Value y = multiply(e.graph, normalized(e, x, true), 3);
    e.output(convolved(e, multiply(e.graph, y, clip(e.graph, add(e.graph, y, 3), 0, 6)), {1, 1}, 3));
  });
  table.add("chain_longer_than_one_kernel", [](Experiment& e) {
    Value x = e.image(2, 5, 7, 3);
    for (int i = 0; i < 30; ++i) x = apply(e.graph, Function::tanh, biased(e, x));
    e.output(x);
  });
  table.add("sums_of_many_tasks", [](Experiment& e) {
    const Value x = e.image(2, 48, 48, 260);
    e.output(mean_to(e.graph, square(e.graph, x), {260}));
    e.output(mean_to(e.graph, x, {2, 1, 1, 260}));
  });
}

void add_taps(Table& table) {
  table.add_for_channels("depthwise", [](Experiment& e, Value x) {
    const int64_t channels = channels_of(e, x);
    e.output(depthwise_conv(e.graph, x, e.weight({3, 3, channels, 1}), kSame));
    e.output(depthwise_conv(e.graph, x, e.weight({5, 4, channels, 1}), {.stride = {2, 3}, .padding = Padding::same}));
    e.output(depthwise_conv(e.graph, x, e.weight({2, 3, channels, 1}), {.dilation = {3, 2}}));
  });
  table.add("depthwise_in_groups_and_strips", [](Experiment& e) {
    const Value x = apply(e.graph, Function::swish, e.image(1, 9, 75, 270));
    e.output(depthwise_conv(e.graph, x, e.weight({3, 3, 270, 1}), {.stride = {2, 2}, .padding = Padding::same}));
  });
  table.add("depthwise_beyond_the_image", [](Experiment& e) {
    const Value x = e.image(2, 5, 7, 19);
    e.output(depthwise_conv(e.graph, x, e.weight({3, 3, 19, 1}), {.dilation = {6, 9}, .padding = Padding::same}));
    e.output(depthwise_conv(e.graph, x, e.weight({7, 9, 19, 1}), kSame));
    e.output(depthwise_conv(e.graph, x, e.weight({1, 2, 19, 1}), {.stride = {3, 4}}));
  });
  table.add_for_channels("pad", [](Experiment& e, Value x) {
    for (const Remapping fill : {Remapping::zeros, Remapping::reflect, Remapping::symmetric})
      e.output(pad(e.graph, x, {2, 0}, {1, 3}, fill));
    e.output(pad(e.graph, x, {-2, -1}, {0, -4}));
  });
  table.add_for_channels("absorbed_padding", [](Experiment& e, Value x) {
    const int64_t channels = e.graph.shape(x).channels();
    const ConvOptions halving{.stride = {2, 2}};
    e.output(convolved(e, pad(e.graph, x, {3, 3}, {3, 3}), {7, 7}, 5, halving));
    e.output(convolved(e, pad(e.graph, x, {2, 0}, {0, 2}), {3, 3}, 5));
    e.output(depthwise_conv(e.graph, pad(e.graph, x, {1, 2}, {1, 2}), e.weight({3, 5, channels, 1}), halving));
    e.output(max_pool(e.graph, pad(e.graph, apply(e.graph, Function::relu, x), {1, 1}, {1, 1}), {3, 3}, {2, 2}));
  });
  table.add_for_channels("average_and_resize", [](Experiment& e, Value x) {
    e.output(average_pool(e.graph, x, {3, 2}, {2, 2}, Padding::same));
    e.output(up_sample_bilinear(e.graph, x, {2, 3}));
    for (const Remapping method : {Remapping::bilinear, Remapping::nearest, Remapping::bilinear_corners})
      for (const Extent size : {Extent{8, 30}, Extent{34, 9}}) e.output(resize(e.graph, x, size, method));
  });
  table.add("groups", [](Experiment& e) {
    const Value x = apply(e.graph, Function::relu, biased(e, convolved(e, e.image(2, 7, 9, 3), {3, 3}, 23)));
    const std::vector<Value> parts = split(e.graph, x, {4, 17, 2});
    e.output(concatenate(e.graph, {convolved(e, parts[1], {3, 3}, 5), convolved(e, parts[0], {1, 1}, 2)}));
  });
}

void add_classes(Table& table) {
  table.add_for_channels("softmax",
                         [](Experiment& e, Value x) { e.output(softmax(e.graph, multiply(e.graph, x, 9))); });
  table.add_for_channels("cross_entropy", [](Experiment& e, Value x) {
    const int64_t classes = channels_of(e, x);
    std::vector<double> weights(classes, 2);
    weights[0] = 0.25;
    const Value labels = e.labels_for(x, classes);
    const Value loss = cross_entropy(e.graph, multiply(e.graph, x, 9), labels, e.given({{classes}, e.dtype}, weights));
    // So that the gradient is not lost in the tolerance.
    e.output(multiply(e.graph, loss, 1000));
  });
  table.add("few_classes", [](Experiment& e) {
    for (const int64_t classes : {2, 3, 4}) {
      const Value x = e.image(2, 19, 9, classes, -9, 9);
      const Value weights = e.given({{classes}, e.dtype}, std::vector<double>(classes, 100));
      e.output(softmax(e.graph, x));
      e.output(cross_entropy(e.graph, x, e.labels_for(x, classes), weights));
    }
  });
  table.add("look_up", [](Experiment& e) {
    const Value x = e.image(2, 9, 7, 2);
    const Value rows = e.given({{3, 2}, e.dtype}, {1, 2, 3, 4, 5, 6});
    e.output(multiply(e.graph, x, look_up(e.graph, e.labels_for(x, 3), rows)));
  });
}

void add_pixel_moves(Table& table) {
  table.add_for_channels("max_pool", [](Experiment& e, Value x) {
    e.output(max_pool(e.graph, x, {2, 2}, {2, 2}));
    e.output(max_pool(e.graph, x, {3, 3}, {2, 2}, Padding::same));
    e.output(max_pool(e.graph, x, {2, 3}, {4, 1}, Padding::same));
  });
  table.add("overlapping_pools_in_bands", [](Experiment& e) {
    const Value x = e.image(1, 37, 40, 70);
    e.output(max_pool(e.graph, x, {3, 3}, {2, 2}, Padding::same));
    e.output(max_pool(e.graph, x, {5, 2}, {1, 1}, Padding::same));
  });
  table.add_forward_only("max_pool_ties", [](Experiment& e) {
    const Value steps = greater(e.graph, e.image(2, 9, 8, 8), e.given({}, {0}));
    const Sliding window = Sliding{{3, 3}, {2, 2}}.padded(Padding::same, e.graph.shape(steps).extent());
    const Value incoming = e.weight(Shape::image(2, window.output_extent(e.graph.shape(steps).extent()), 8));
    e.output(e.graph.add(ops::MaxPoolGradient{window}, {incoming, steps}));
  });
  table.add_for_channels("up_sample", [](Experiment& e, Value x) { e.output(up_sample(e.graph, x, {2, 3})); });
  table.add("joined_image_with_three_readers", [](Experiment& e) {
    const Value raised = up_sample(e.graph, e.image(2, 5, 7, 19), {2, 2});
    const Value joined = concatenate(e.graph, {e.image(2, 10, 14, 5), raised});
    for (const int64_t side : {1, 2, 3}) e.output(convolved(e, joined, {side, side}, 6));
  });
  table.add_for_channels("concatenate", [](Experiment& e, Value x) {
    e.output(concatenate(e.graph, {x, multiply(e.graph, x, 2), convolved(e, x, {1, 1}, 3)}));
  });
}

void add_updates(Table& table) {
  const Shape shape{3, 3, 61, 67};
  const auto scalar = [](Experiment& e, double value) { return e.given({{}, e.dtype}, {value}); };
  table.add_forward_only("assign", [=](Experiment& e) {
    e.graph.add(ops::Assign{}, {e.weight(shape), e.weight(shape)});
  });
  table.add_forward_only("gated_updates", [=](Experiment& e) {
    for (const double open : {0, 1}) {
      const Value gate = scalar(e, open);
      e.graph.add(ops::Assign{true}, {e.weight({5}), e.weight({5}), gate});
      e.graph.add(ops::SgdUpdate{.gated = true}, {e.weight({5}), e.weight({5}), e.weight({5}), scalar(e, 0.1), gate});
      e.graph.add(ops::AdamUpdate{.gated = true}, {e.weight({5}), e.weight({5}), e.weight({5}, 0, 1), e.weight({5}),
                                                   scalar(e, 0.1), scalar(e, 3), gate});
    }
  });
  for (const bool on : {false, true}) {
    table.add_forward_only(on ? "sgd_nesterov" : "sgd", [=](Experiment& e) {
      e.graph.add(ops::SgdUpdate{0.9, on}, {e.weight(shape), e.weight(shape), e.weight(shape), scalar(e, 0.1)});
    });
    table.add_forward_only(on ? "adamw" : "adam", [=](Experiment& e) {
      e.graph.add(
          ops::AdamUpdate{.epsilon = 0.01, .weight_decay = on ? 0.2 : 0},
          {e.weight(shape), e.weight(shape), e.weight(shape, 0, 1), e.weight(shape), scalar(e, 0.1), scalar(e, 3)});
    });
  }
}

struct ConvRow {
  Shape image;
  Extent size;
  int64_t filters;
  ConvOptions options;
};

// Small images get Winograd's smaller tile, and large ones the larger.
void add_up_sampled(Table& table) {
  for (const int64_t side : {5, 23}) {
    table.add(fmt::format("conv_of_doubled_{}", side), [=](Experiment& e) {
      const Value coarse = e.image(2, side, side + 2, 21);
      const Value fine = e.image(2, 2 * side, 2 * side + 4, 5);
      const Value doubled = up_sample(e.graph, coarse, {2, 2});
      e.output(convolved(e, concatenate(e.graph, {fine, doubled, fine}), {3, 3}, 18));
      e.output(convolved(e, up_sample(e.graph, normalized(e, coarse, false), {4, 2}), {3, 3}, 3));
    });
  }
  table.add("conv_of_doubled_and_cropped", [](Experiment& e) {
    const Value doubled = up_sample(e.graph, e.image(1, 9, 8, 4), {2, 2});
    for (int64_t cut = 0; cut < 9; ++cut) {
      const Value cropped = pad(e.graph, doubled, {-cut / 3, -cut / 3}, {-cut % 3, -cut % 3});
      for (const ConvOptions& options : {kSame, ConvOptions{}}) {
        e.output(convolved(e, cropped, {3, 3}, 2, options));
        e.output(conv_transpose(e.graph, cropped, e.filter({3, 3}, 2, 4), options));
      }
      e.output(convolved(e, cropped, {1, 1}, 2));
    }
  });
}

void add_convolutions(Table& table) {
  add_up_sampled(table);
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
      {{2, 47, 59, 37}, {3, 3}, 50, kSame},
      {{70, 1, 1, 100}, {1, 1}, 13, {}},
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    const ConvRow row = rows[i];
    const std::string name = fmt::format("{}_{}_{}_to_{}", i, to_string(row.size), row.image[3], row.filters);
    const auto image = [row](Experiment& e) { return e.image(row.image[0], row.image[1], row.image[2], row.image[3]); };
    table.add("conv_" + name,
              [=](Experiment& e) { e.output(convolved(e, image(e), row.size, row.filters, row.options)); });
    table.add("conv_transpose_" + name, [=](Experiment& e) {
      const Value filter = e.filter(row.size, row.filters, row.image[3]);
      e.output(conv_transpose(e.graph, image(e), filter, row.options));
    });
  }
}

// Where a ReLU's input is within rounding of zero, backends may rightly differ on its gradient. These have no such
// input.
void add_networks(Table& table) {
  for (const bool training : {false, true}) {
    table.add(training ? "unet_training" : "unet_frozen",
              [=](Experiment& e) { e.output(small_unet(e, e.image(2, 12, 16, 3), training)); });
  }
  table.add_forward_only("unet_inference",
                         [](Experiment& e) { e.output(small_unet(e, e.image(1, 36, 44, 3), false)); });
  table.add_forward_only("moments_of_a_large_mean", [](Experiment& e) {
    const Value x = e.image(2, 30, 30, 2, 999, 1001);
    e.output(moments(e.graph, x).variance);
    const Value copy = conv(e.graph, x, e.given({{1, 1, 2, 2}, e.dtype}, {1, 0, 0, 1}));
    e.output(moments(e.graph, copy).variance);
  });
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
    Table table;
    for (const auto family : {add_convolutions, add_elementwise, add_broadcasts_and_functions, add_chains, add_taps,
                              add_classes, add_pixel_moves, add_updates, add_networks}) {
      family(table);
    }
    return table.rows;
  }();
  return all;
}

}  // namespace delta::conformance
