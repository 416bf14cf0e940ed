#include "delta/conformance/cases.h"

#include <fmt/core.h>

namespace delta::conformance {
namespace {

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
    e.output(broadcast(e.graph, sum_to(e.graph, x, {channels_of(e, x)}), e.graph.shape(x)));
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

void add_chains(std::vector<Case>& table) {
  const std::map<std::string, Function> activations{
      {"swish", Function::swish}, {"gelu", Function::gelu}, {"leaky_relu", Function::leaky_relu},
      {"elu", Function::elu},     {"tanh", Function::tanh}, {"relu", Function::relu}};
  for (const auto& row : activations) {
    table.push_back({"bottleneck_" + row.first, [function = row.second](Experiment& e) {
                       e.output(inverted_bottleneck(e, e.image(3, 11, 13, 5), 21, function, true));
                     }});
  }
  add_for_channels(table, "hard_swish", [](Experiment& e, Value x) {
    const Value y = multiply(e.graph, normalized(e, x, true), 3);
    e.output(convolved(e, multiply(e.graph, y, clip(e.graph, add(e.graph, y, 3), 0, 6)), {1, 1}, 3));
  });
  table.push_back({"chain_longer_than_one_kernel", [](Experiment& e) {
                     Value x = e.image(2, 5, 7, 3);
                     for (int i = 0; i < 30; ++i) x = apply(e.graph, Function::tanh, biased(e, x));
                     e.output(x);
                   }});
  table.push_back({"sums_of_many_tasks", [](Experiment& e) {
                     const Value x = e.image(2, 48, 48, 260);
                     e.output(mean_to(e.graph, square(e.graph, x), {260}));
                     e.output(mean_to(e.graph, x, {2, 1, 1, 260}));
                   }});
}

void add_taps(std::vector<Case>& table) {
  add_for_channels(table, "depthwise", [](Experiment& e, Value x) {
    const int64_t channels = channels_of(e, x);
    e.output(depthwise_conv(e.graph, x, e.weight({3, 3, channels, 1}), kSame));
    e.output(depthwise_conv(e.graph, x, e.weight({5, 4, channels, 1}), {.stride = {2, 3}, .padding = Padding::same}));
    e.output(depthwise_conv(e.graph, x, e.weight({2, 3, channels, 1}), {.dilation = {3, 2}}));
  });
  table.push_back(
      {"depthwise_in_groups_and_strips", [](Experiment& e) {
         const Value x = apply(e.graph, Function::swish, e.image(1, 9, 75, 270));
         e.output(depthwise_conv(e.graph, x, e.weight({3, 3, 270, 1}), {.stride = {2, 2}, .padding = Padding::same}));
       }});
  table.push_back(
      {"depthwise_beyond_the_image", [](Experiment& e) {
         const Value x = e.image(2, 5, 7, 19);
         e.output(depthwise_conv(e.graph, x, e.weight({3, 3, 19, 1}), {.dilation = {6, 9}, .padding = Padding::same}));
         e.output(depthwise_conv(e.graph, x, e.weight({7, 9, 19, 1}), kSame));
         e.output(depthwise_conv(e.graph, x, e.weight({1, 2, 19, 1}), {.stride = {3, 4}}));
       }});
  add_for_channels(table, "pad", [](Experiment& e, Value x) {
    for (const Remapping fill : {Remapping::zeros, Remapping::reflect, Remapping::symmetric})
      e.output(pad(e.graph, x, {2, 0}, {1, 3}, fill));
    e.output(pad(e.graph, x, {-2, -1}, {0, -4}));
  });
  add_for_channels(table, "absorbed_padding", [](Experiment& e, Value x) {
    const int64_t channels = e.graph.shape(x).channels();
    const ConvOptions halving{.stride = {2, 2}};
    e.output(convolved(e, pad(e.graph, x, {3, 3}, {3, 3}), {7, 7}, 5, halving));
    e.output(convolved(e, pad(e.graph, x, {2, 0}, {0, 2}), {3, 3}, 5));
    e.output(depthwise_conv(e.graph, pad(e.graph, x, {1, 2}, {1, 2}), e.weight({3, 5, channels, 1}), halving));
    e.output(max_pool(e.graph, pad(e.graph, apply(e.graph, Function::relu, x), {1, 1}, {1, 1}), {3, 3}, {2, 2}));
  });
  add_for_channels(table, "average_and_resize", [](Experiment& e, Value x) {
    e.output(average_pool(e.graph, x, {3, 2}, {2, 2}, Padding::same));
    e.output(up_sample_bilinear(e.graph, x, {2, 3}));
    for (const Remapping method : {Remapping::bilinear, Remapping::nearest, Remapping::bilinear_corners})
      for (const Extent size : {Extent{8, 30}, Extent{34, 9}}) e.output(resize(e.graph, x, size, method));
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
  table.push_back({"few_classes", [](Experiment& e) {
                     for (const int64_t classes : {2, 3, 4}) {
                       const Value x = e.image(2, 19, 9, classes, -9, 9);
                       const Value weights = e.given({{classes}, e.dtype}, std::vector<double>(classes, 100));
                       e.output(softmax(e.graph, x));
                       e.output(cross_entropy(e.graph, x, e.labels_for(x, classes), weights));
                     }
                   }});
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
  table.push_back({"overlapping_pools_in_bands", [](Experiment& e) {
                     const Value x = e.image(1, 37, 40, 70);
                     e.output(max_pool(e.graph, x, {3, 3}, {2, 2}, Padding::same));
                     e.output(max_pool(e.graph, x, {5, 2}, {1, 1}, Padding::same));
                   }});
  table.push_back(
      {"max_pool_ties",
       [](Experiment& e) {
         const Value steps = greater(e.graph, e.image(2, 9, 8, 8), e.given({}, {0}));
         const Sliding window = Sliding{{3, 3}, {2, 2}}.padded(Padding::same, e.graph.shape(steps).extent());
         const Value incoming = e.weight(Shape::image(2, window.output_extent(e.graph.shape(steps).extent()), 8));
         e.output(e.graph.add(ops::MaxPoolGradient{window}, {incoming, steps}));
       },
       false});
  add_for_channels(table, "up_sample", [](Experiment& e, Value x) { e.output(up_sample(e.graph, x, {2, 3})); });
  table.push_back({"joined_image_with_three_readers", [](Experiment& e) {
                     const Value raised = up_sample(e.graph, e.image(2, 5, 7, 19), {2, 2});
                     const Value joined = concatenate(e.graph, {e.image(2, 10, 14, 5), raised});
                     for (const int64_t side : {1, 2, 3}) e.output(convolved(e, joined, {side, side}, 6));
                   }});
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
  table.push_back({"gated_updates",
                   [=](Experiment& e) {
                     for (const double open : {0, 1}) {
                       const Value gate = scalar(e, open);
                       e.graph.add(ops::Assign{true}, {e.weight({5}), e.weight({5}), gate});
                       e.graph.add(ops::SgdUpdate{.gated = true},
                                   {e.weight({5}), e.weight({5}), e.weight({5}), scalar(e, 0.1), gate});
                       e.graph.add(ops::AdamUpdate{.gated = true}, {e.weight({5}), e.weight({5}), e.weight({5}, 0, 1),
                                                                    e.weight({5}), scalar(e, 0.1), scalar(e, 3), gate});
                     }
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
    for (const auto family : {add_convolutions, add_elementwise, add_broadcasts_and_functions, add_chains, add_taps,
                              add_classes, add_pixel_moves, add_updates, add_networks}) {
      family(table);
    }
    return table;
  }();
  return all;
}

}  // namespace delta::conformance
