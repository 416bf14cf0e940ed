#include <algorithm>
#include <cmath>

#include "config/yaml.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/engine.h"
#include "nasa/load_model.h"
#include "nasa/nasa_training.h"
#include "runs/config/options.h"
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

TEST(Networks, EveryBuiltInOneBuildsAndCanBeStored) {
  EXPECT_EQ(built_in_networks().size(), 10u);
  for (const std::string& name : built_in_networks()) {
    const Network network = configured(name, 5, 3);
    const NetworkShape shape = measure_network(network, 5, fitting_tile(network, 5, {50, 50}));
    EXPECT_EQ(shape.output_channels, name.ends_with("autoencoder") ? 5 : 3) << name;
    EXPECT_EQ(shape.footprint.is_local, name != "chunk" && name != "deeplabv3plus" && name != "efficientnet_unet")
        << name;
    EXPECT_EQ(layers_as_config(read_layers(layers_as_config(network))), layers_as_config(network)) << name;
  }
}

TEST(Networks, EfficientNetHasKerasParameters) {
  const auto parameters = [](const std::string& coefficients) {
    const Network network = after_input({"EfficientNet: {" + coefficients + "}", "UpSampling2D: {size: 32}"});
    return measure_network(network, 3, {64, 64}).parameters();
  };
  // Keras's B0 and B2 without their tops, less the last convolution, its batch norm and the input's normalisation.
  EXPECT_EQ(parameters("width_coefficient: 1, depth_coefficient: 1"), 4'049'571 - (320 + 4) * 1280 - 7);
  EXPECT_EQ(parameters(""), 7'768'569 - (352 + 4) * 1408 - 7);
  EXPECT_TRUE(fails_with([&] { parameters("input_shape: [~, ~, 4]"); }, {"c.yaml:3", "made for 4 bands"}));
}

TEST(Networks, PretrainedTakesLayersAndWeightsUpToItsEncodingLayer) {
  const testing::ScratchFolder folder;
  Model saved{after_input({"Conv2D: {filters: 4, kernel_size: 1, name: a}", "BatchNormalization: {name: b}",
                           "Conv2D: {filters: 2, kernel_size: 1, name: c}"}),
              {.file_bands = 3, .bands = {{1}, {2}, {3, "", 7.0}}},
              {{1, "x"}, {2, "y"}},
              {8, 8}};
  saved.weights = initial_weights(saved.shape().weights, 5);
  save_model(saved, folder / "m.delta");
  const auto with = [&](const std::string& arguments, int64_t bands = 3) {
    return after_input({"Pretrained: {filename: " + (folder / "m.delta").string() + ", name: e, " + arguments + "}",
                        "Concatenate: {inputs: [1, e/a, 0]}"},
                       bands);
  };
  const auto trainable = [](const Network& network) {
    std::vector<std::string> names;
    for (const WeightDeclaration& weight : measure_network(network, 3, {8, 8}).weights) {
      if (weight.trainable) names.push_back(weight.name);
    }
    return names;
  };

  Network network = with("encoding_layer: 2, outputs: [a], trainable: false");
  const NetworkShape shape = measure_network(network, 3, {8, 8});
  EXPECT_EQ(shape.output_channels, 4 + 4 + 3);
  EXPECT_TRUE(initial_weights(network, shape.weights, 0).at("e/a/kernel") == saved.weights.at("a/kernel"));
  EXPECT_EQ(network.given_inputs->bands.at(2).mean, 7);
  EXPECT_EQ(trainable(network), (std::vector<std::string>{"e/b/gamma", "e/b/beta"}));
  set_trainable(network, "e", true);
  EXPECT_EQ(trainable(network).size(), 4u);
  set_trainable(network, "e", false);
  EXPECT_TRUE(trainable(network).empty());

  EXPECT_TRUE(fails_with([&] { with("encoding_layer: bb"); }, {"c.yaml:3", "has no layer 'bb'"}));
  EXPECT_TRUE(fails_with([&] { with("encoding_layer: b, outputs: [c]"); }, {"comes after"}));
  EXPECT_TRUE(fails_with([&] { measure_network(with("encoding_layer: b", 4), 4, {8, 8}); }, {"made for 3 bands"}));
  EXPECT_TRUE(fails_with([&] { read_layers(config::parse_yaml("[Input: {shape: [~, ~, 3]}, Pretrained: {}]")); },
                         {"unknown layer 'Pretrained'"}));
}

TEST(Networks, PretrainedTakesAKerasEncoderThatGivesNoMapItself) {
  const std::string encoder = DELTA_KERAS_DIR "/models/encoder.h5";
  EXPECT_TRUE(fails_with([&] { load_model(encoder); }, {"not at the resolution"}));
  const Model saved = load_for_reuse(encoder);
  const int64_t bands = std::ssize(saved.inputs.bands);
  const Network network =
      after_input({"Pretrained: {filename: '" + encoder + "', encoding_layer: half, name: e}", "UpSampling2D"}, bands);
  EXPECT_TRUE(initial_weights(network, measure_network(network, bands, {8, 8}).weights, 0).at("e/half/kernel") ==
              saved.weights.at("half/kernel"));
}

TEST(Networks, PretrainedCountsLayersAsKerasDoes) {
  const auto layers_up_to = [](const std::string& file, const std::string& layer) {
    const std::string pretrained = "Pretrained: {filename: '" + file + "', encoding_layer: " + layer + "}";
    return after_input({pretrained}, std::ssize(load_for_reuse(file).inputs.bands)).layers.size();
  };
  const testing::ScratchFolder folder;
  const std::string nested = folder / "nested.delta";
  Model saved{after_input({"Conv2D: {filters: 4, kernel_size: 1, name: block/a}", "ReLU: {name: block/b}",
                           "ReLU: {name: block}", "Conv2D: {filters: 2, kernel_size: 1, name: last}"}),
              {.file_bands = 3, .bands = {{1}, {2}, {3}}},
              {{1, "x"}, {2, "y"}},
              {8, 8}};
  saved.weights = initial_weights(saved.shape().weights, 5);
  save_model(saved, nested);
  EXPECT_EQ(layers_up_to(nested, "1"), layers_up_to(nested, "block"));
  EXPECT_EQ(layers_up_to(nested, "-2"), layers_up_to(nested, "block"));
  EXPECT_TRUE(fails_with([&] { layers_up_to(nested, "3"); }, {"has no layer"}));

  // Its first layer has a LeakyReLU as its activation, and one layer follows that.
  const std::string sequential = DELTA_KERAS_DIR "/models/sequential.h5";
  EXPECT_EQ(layers_up_to(sequential, "1") + 1, layers_up_to(sequential, "2"));
  EXPECT_TRUE(fails_with([&] { layers_up_to(DELTA_KERAS_DIR "/models/nested.h5", "1"); }, {"ambiguous", "name"}));
}

TEST(Networks, AFileIsLookedUpAlongTheNetworkPath) {
  const testing::ScratchFolder folder;
  folder.write("theirs/networks/a.yaml", "layers: [Input: {shape: [4, 4, 1]}, Flatten, Dense: {units: 2}]");
  config::Config config(config_schema());
  config.apply("train.network.yaml_file", "networks/a.yaml");
  EXPECT_TRUE(fails_with([&] { network_source(config); }, {"NASA DELTA's", "general.network_path"}));
  for (const char* place : {"theirs", "theirs/networks"}) {
    config.apply("general.network_path", (folder / place).string());
    const Network network = make_network(network_source(config), 1, 2);
    EXPECT_EQ(measure_network(network, 1, fitting_tile(network, 1, {99, 99})).output, (Extent{1, 1}));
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
  EXPECT_NEAR(
      std::ranges::max(
          draw("{class_name: VarianceScaling, config: {scale: 2, mode: fan_out, distribution: uniform, seed: ~}}", 0)),
      std::sqrt(6.0 / 540), 1e-4);
  EXPECT_NEAR(std::ranges::max(draw("TruncatedNormal: {mean: 1, stddev: 0.5}", 0)), 2, 1e-2);
  EXPECT_NEAR(std::ranges::min(draw("RandomUniform: {minval: 2, maxval: 3}", 0)), 2, 1e-3);
  const std::vector<float> orthogonal = draw("orthogonal: {gain: 2}", 0);
  for (const int other : {0, 7}) {
    double product = 0;
    for (int row = 0; row < 360; ++row) product += orthogonal[row * 60] * orthogonal[row * 60 + other];
    EXPECT_NEAR(product, other == 0 ? 4 : 0, 1e-5);
  }
  EXPECT_NE(draw("he_normal: {seed: 1}", 0), draw("he_normal", 0));
  EXPECT_NE(draw("he_normal", 0), draw("he_normal", 1));
}

TEST(Networks, InferenceUsesStoredStatisticsAndNoDropout) {
  const Network network =
      after_input({"BatchNormalization: {epsilon: 1}", "Dropout: {rate: 0.9}", "Add: {inputs: [0, dropout]}"}, 2);
  Weights weights = initial_weights(measure_network(network, 2, {1, 1}).weights, 0);
  weights["batch_normalization/moving_mean"].values = {1, 0};
  weights["batch_normalization/moving_variance"].values = {3, 3};
  Engine engine(make_reference_backend());
  store_weights(weights, engine);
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
  refuses("PReLU", {"shared_axes"});
  refuses("Softmax: {axis: 1}", {"along the channels"});
  refuses("Conv2D: {filters: 4, kernel_size: 1, groups: 2}", {"3 channels", "2 groups"});
  refuses("GlobalAveragePooling2D", {"not at the resolution"});
  refuses("Add", {"two or more inputs"});
  refuses("MaxPooling2D", {"c.yaml:3", "not at the resolution of its input"});
  refuses("Input: {shape: [~, ~, 3]}", {"one Input layer"});
  EXPECT_TRUE(fails_with([] { configured("unte"); }, {"did you mean 'unet'"}));
  EXPECT_TRUE(fails_with([] { configured("params: {widht: 8}"); }, {"did you mean 'width'"}));
  EXPECT_TRUE(fails_with([] { measure_network(configured("unet", 4), 3, {8, 8}); }, {"takes 4 bands", "have 3"}));
}

}  // namespace
}  // namespace delta::ml
