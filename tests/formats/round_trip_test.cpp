// Random models come back from each kind of file as they went in.
#include <fmt/core.h>

#include "config/yaml.h"
#include "delta/tensor/random.h"
#include "nasa/load_model.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

const std::vector<std::string> kNames = {"plain", "two words", "a/b", "n\xC3\xAFr", "<&\"'>",
                                         "=1+1",  "null",      "007", "a:b, c"};

std::string any_of(const std::vector<std::string>& choices, RandomStream& random) {
  return choices[random.below(std::ssize(choices))];
}

// Each keeps the resolution.
std::string random_layers(RandomStream& random, const std::string& name) {
  const std::string activation = any_of({"linear", "relu", "relu6", "gelu", "swish", "tanh", "mish"}, random);
  const std::string window = fmt::format("kernel_size: [{}, {}], padding: same, use_bias: {}, activation: {}",
                                         1 + random.below(4), 1 + random.below(4), random.below(2) == 0, activation);
  const int64_t filters = 1 + random.below(5);
  return any_of({fmt::format("Conv2D: {{filters: {}, dilation_rate: 2, {}}}", filters, window),
                 fmt::format("SeparableConv2D: {{filters: {}, depth_multiplier: 2, {}}}", filters, window),
                 fmt::format("MaxPooling2D, Conv2DTranspose: {{filters: {}, strides: 2, {}}}", filters, window),
                 "AveragePooling2D, UpSampling2D: {interpolation: bilinear}",
                 fmt::format("BatchNormalization: {{epsilon: {}, center: false}}", random.uniform(1e-5, 1e-2)),
                 "LayerNormalization", "PReLU: {shared_axes: [1, 2]}", "Dropout: {rate: 0.3}",
                 fmt::format("Dense: {{units: {}, trainable: false}}", filters),
                 fmt::format("ReLU: {{name: '{0}'}}, Concatenate: {{inputs: [0, '{0}']}}", name)},
                random);
}

Model random_model(uint64_t seed) {
  RandomStream random(seed, 0, 0, "model");
  Model model{.tile_size = {8 + 2 * random.below(20), 8 + 2 * random.below(20)}};
  model.inputs.file_bands = 1 + static_cast<int>(random.below(4));
  for (int number = 1; number <= model.inputs.file_bands; ++number) {
    model.inputs.bands.push_back(
        {number, any_of(kNames, random), random.normal(), random.uniform(1e-3, 1e3), -1e9, 1e9});
  }
  model.inputs.pixel_size = random.uniform(0, 30);
  for (int64_t value = random.below(9) - 4, count = 2 + random.below(4); count > 0; --count) {
    model.classes.push_back(
        {value, any_of(kNames, random) + std::to_string(count), static_cast<imagery::Color>(random.below(1 << 24))});
    value += 1 + random.below(500);
  }
  std::string layers = fmt::format("[Input: {{shape: [~, ~, {}]}}", model.inputs.file_bands);
  for (int64_t count = random.below(7); count > 0; --count)
    layers += ", " + random_layers(random, fmt::format("skip {}/\xC3\xAF", count));
  layers += fmt::format(", Conv2D: {{filters: {}, kernel_size: 1, activation: {}}}]", model.classes.size(),
                        any_of({"linear", "softmax"}, random));
  model.network = read_layers(config::parse_yaml(layers));
  model.weights = initial_weights(model.shape().weights, seed);
  for (auto& [name, weight] : model.weights) {
    for (float& value : weight.values) value += static_cast<float>(random.uniform(0, 1));
  }
  return model;
}

void expect_round_trips(const std::string& name, uint64_t seeds) {
  const testing::ScratchFolder folder;
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(seed);
    const Model model = random_model(seed);
    const Model loaded = load_model(folder.write(name, encode_model(model, name)));
    EXPECT_EQ(loaded.inputs, model.inputs);
    EXPECT_EQ(loaded.classes, model.classes);
    EXPECT_EQ(loaded.weights, model.weights);
    EXPECT_EQ(layers_as_config(loaded.network), layers_as_config(model.network));
    ASSERT_TRUE(encode_model(loaded, "again.delta") == encode_model(model, "first.delta"));
  }
}

TEST(RandomModels, ComeBackFromOurOwnFormat) { expect_round_trips("model.delta", 100); }

TEST(RandomModels, ComeBackFromHdf5) { expect_round_trips("model.h5", 40); }

TEST(RandomModels, ComeBackFromOnnx) { expect_round_trips("model.onnx", 100); }

}  // namespace
}  // namespace delta::ml
