#include <algorithm>
#include <cmath>

#include "config/yaml.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/engine.h"
#include "ml/networks/network_graph.h"
#include "ml/networks/network_source.h"
#include "ml/options/options.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using testing::fails_with;

Network configured(const std::string& text, int64_t bands = 3, int64_t classes = 2) {
  config::Config config(config_schema());
  config.apply("train.network", config::parse_yaml(text, {config::Location::named("c.yaml").source, 1}));
  return make_network(network_source(config), bands, classes);
}

// The first of `layers` is on line 3.
Network after_input(std::initializer_list<std::string> layers, int64_t bands = 3) {
  std::string text = "layers:\n- Input: {shape: [~, ~, num_bands]}\n";
  for (const std::string& layer : layers) text += "- " + layer + "\n";
  return configured(text, bands);
}

TEST(Networks, TheBuiltInUnetHasTheParametersOfItsLayers) {
  // The 3x3 kernels on the way down and up, four values for each of 44 x width normalised channels, and the head.
  const auto expected = [](int64_t width) {
    const int64_t channel_pairs = (1 + 2 + 4 + 8 + 16 + 32 + 64) + (48 + 16 + 12 + 4 + 3 + 1);
    return 9 * (6 * width + channel_pairs * width * width) + 4 * 44 * width + 4 * width + 4;
  };
  const NetworkShape shape = measure_network(configured("unet", 6, 4), 6, {64, 64});
  EXPECT_EQ(shape.parameters(), expected(16));
  EXPECT_EQ(shape.footprint.stride, (Extent{8, 8}));
  EXPECT_TRUE(shape.ends_in_softmax);
  EXPECT_EQ(measure_network(configured("params: {width: 5}", 6, 4), 6, {64, 64}).parameters(), expected(5));
}

TEST(Networks, TheBuiltInUnetTakesAnyDepth) {
  for (const int64_t depth : {0, 1, 5}) {
    const Network network = configured("params: {depth: " + std::to_string(depth) + "}");
    EXPECT_EQ(std::ssize(network.layers), 9 + 15 * depth);
    EXPECT_EQ(measure_network(network, 3, {64, 64}).footprint.stride.rows, 1 << depth);
  }
}

TEST(Networks, UseKerasNamesLayoutsAndSizes) {
  const Network network =
      after_input({"Conv2D: {filters: 4, kernel_size: [3, 5], dilation_rate: 2}",
                   "Conv2D: {filters: 6, kernel_size: 2, strides: 2, use_bias: false}",
                   "Conv2DTranspose: {filters: 2, kernel_size: 2, strides: 2, activation: softmax}"});
  const NetworkShape shape = measure_network(network, 3, {20, 20});
  EXPECT_EQ(shape.output, (Extent{16, 12}));
  EXPECT_TRUE(shape.ends_in_softmax);
  Weights weights = initial_weights(shape.weights, 0);
  EXPECT_EQ(weights.size(), 5u);
  EXPECT_EQ(weights["conv2d/kernel"].shape, (std::vector<int64_t>{3, 5, 3, 4}));
  EXPECT_EQ(weights["conv2d_1/kernel"].shape, (std::vector<int64_t>{2, 2, 4, 6}));
  EXPECT_EQ(weights["conv2d_transpose/kernel"].shape, (std::vector<int64_t>{2, 2, 2, 6}));
  EXPECT_EQ(layers_as_config(read_layers(layers_as_config(network))), layers_as_config(network));
}

TEST(Networks, InitialisersHaveKerasSpreads) {
  const auto draw = [](const char* kind, uint64_t seed) {
    return initial_weights({{"k", {3, 3, 40, 60}, initializer_type().read(config::parse_yaml(kind))}}, seed)["k"]
        .values;
  };
  EXPECT_NEAR(std::ranges::max(draw("glorot_uniform", 0)), std::sqrt(6.0 / (360 + 540)), 1e-4);
  double squares = 0;
  for (const float value : draw("he_normal", 0)) squares += value * value;
  EXPECT_NEAR(squares / 21600, 2.0 / 360, 2e-4);
  EXPECT_NE(draw("he_normal", 0), draw("he_normal", 1));
}

TEST(Networks, InferenceUsesStoredStatisticsAndNoDropout) {
  const Network network =
      after_input({"BatchNormalization: {epsilon: 1}", "Dropout: {rate: 0.9}", "Add: {inputs: [0, dropout]}"}, 2);
  Weights weights = initial_weights(measure_network(network, 2, {1, 1}).weights, 0);
  weights["batch_normalization/moving_mean"].values = {1, 0};
  weights["batch_normalization/moving_variance"].values = {3, 3};
  Engine engine(make_reference_backend());
  store_weights(weights, engine.parameters());
  const std::vector<float> pixel = {3, 2};
  const auto machine = engine.load(inference_graph(network, {1, 1, 1, 2}));
  machine->let(kImagesInput, TensorView::of({1, 1, 1, 2}, pixel.data()));
  machine->run();
  // The logits are 3 + (3 - 1) / 2 and 2 + 2 / 2.
  EXPECT_NEAR(machine->output(kProbabilitiesOutput).at(0), 1 / (1 + std::exp(-1.0)), 1e-6);
}

TEST(Networks, AMisfitNamesTheLayerTheSizesAndATileThatWorks) {
  const Network network = after_input({"MaxPooling2D: {pool_size: 4}", "UpSampling2D: {size: 4, name: up}",
                                       "Concatenate: {inputs: [0, up], name: merge}"});
  EXPECT_TRUE(fails_with(
      [&] {
        measure_network(network, 3, {30, 30});
      },
      {"c.yaml:5", "layer 'merge' (Concatenate)", "30x30", "'up' is 28x28", "such as 32"}));
  EXPECT_EQ(fitting_tile(network, 3, {1, 57}), (Extent{4, 60}));
}

TEST(Networks, SlipsAreNamedWithTheirLine) {
  const auto refuses = [](const std::string& layer, std::initializer_list<std::string> parts) {
    EXPECT_TRUE(fails_with([&] { fitting_tile(after_input({layer}), 3, {8, 8}); }, parts)) << layer;
  };
  refuses("Conv2d2: {filters: 1}", {"c.yaml:3", "did you mean 'Conv2D'"});
  refuses("Conv2D: {filters: 1, kernel_size: 3, kernel_constraint: x}",
          {"c.yaml:3", "does not take 'kernel_constraint'"});
  refuses("Conv2D: {filters: widht, kernel_size: 3}", {"'filters' of Conv2D", "'widht'"});
  refuses("Conv2D: {filters: '{{ 2 * widht }}', kernel_size: 3}", {"c.yaml:3", "'widht' is not defined"});
  refuses("for_eahc: {items: [1], iterate: [ReLU]}", {"c.yaml:3", "did you mean 'for_each'"});
  refuses("ReLU: {inputs: later}", {"no earlier layer"});
  refuses("ReLU: {inputs: 1}", {"no earlier layer"});
  refuses("Add", {"two or more inputs"});
  refuses("MaxPooling2D", {"c.yaml:3", "not at the resolution of its input"});
  refuses("Input: {shape: [~, ~, 3]}", {"one Input layer"});
  EXPECT_TRUE(fails_with([] { configured("unte"); }, {"did you mean 'unet'"}));
  EXPECT_TRUE(fails_with([] { configured("params: {widht: 8}"); }, {"did you mean 'width'"}));
  EXPECT_TRUE(fails_with([] { measure_network(configured("unet", 4), 3, {8, 8}); }, {"takes 4 bands", "have 3"}));
}

}  // namespace
}  // namespace delta::ml
