// A few steps of training on random data, by one engine or by a team.
#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "config/yaml.h"
#include "delta/graph/ops/all.h"
#include "ml/training/training_step.h"

namespace delta::testing {

inline Engine team_of(int size, const std::function<Backends(int)>& devices) {
  std::vector<Backends> members(size);
  for (int index = 0; index < size; ++index) members[index] = devices(index);
  return size > 1 ? Engine::team_of(members) : Engine(members[0]);
}

struct TeamTrial {
  static constexpr int kSteps = 4;
  static constexpr int64_t kSide = 16;
  // Every layer here depends on the batch, or on a sample's place in it.
  static constexpr const char* kLayers = R"(
    - Input: {shape: [~, ~, 2]}
    - BatchNormalization: {}
    - Conv2D: {filters: 8, kernel_size: 3, padding: same, kernel_regularizer: l2, activity_regularizer: {l2: {l2: 1e-4}}}
    - BatchNormalization: {momentum: 0.5}
    - Activation: {activation: tanh}
    - Dropout: {rate: 0.2}
    - Dropout: {rate: 0.2, noise_shape: [1, 1, 1, ~]}
    - GroupNormalization: {groups: 2, name: mean}
    - GaussianSample: {inputs: [mean, mean]}
    - Conv2D: {filters: 3, kernel_size: 1}
    - Softmax: {}
  )";

  TeamTrial(Engine engine, int64_t batch, const std::string& loss = "[cross_entropy, soft_dice]",
            const std::string& layers = kLayers) {
    using config::parse_yaml;
    ml::StepRecipe recipe{ml::read_layers(parse_yaml(layers)),
                          ml::read_loss(parse_yaml(loss)),
                          ml::read_optimizer(parse_yaml("SGD: {momentum: 0.9}")),
                          {{1, 2, 0.5}}};
    recipe.metrics = {ml::metric_of_loss("error", ml::read_loss("mse"), recipe.objective)};
    const Shape shape{batch, kSide, kSide, 2};
    ml::TrainingStep step(engine, recipe, shape, 7);
    step.initialise();
    std::vector<ml::Tally> tallies;
    for (int number = 0; number < kSteps; ++number) {
      RandomStream random(1, number, 0, "data");
      std::vector<float> images(shape.elements());
      std::vector<int32_t> labels(shape.pixels());
      // Samples differ in their brightness and in how much is labelled, so no share is like the whole.
      for (int64_t pixel = 0; pixel < shape.pixels(); ++pixel) {
        const int64_t sample = pixel / (kSide * kSide);
        for (const int band : {0, 1}) images[2 * pixel + band] = static_cast<float>(random.uniform() * (1.0 + sample));
        labels[pixel] = random.below(sample + 1) == 0 ? static_cast<int32_t>(random.below(3)) : -1;
      }
      results["loss " + std::to_string(number)] = {step.run({images, {labels}, number, 0.1}, {}, &tallies)};
    }
    results["metric"] = {recipe.metrics[0].finish(tallies[0])};
    for (const auto& [name, weight] : step.weights()) {
      results[name].assign(weight.values.begin(), weight.values.end());
      const Tensor last = engine.member(engine.members() - 1).parameters().get(name);
      EXPECT_EQ(last.view().to_doubles(), results[name]) << name << " differs between members";
    }
  }

  ::testing::AssertionResult is_near(const TeamTrial& other, double tolerance) const {
    for (const auto& [name, values] : results) {
      for (size_t index = 0; index < values.size(); ++index) {
        const double expected = other.results.at(name).at(index);
        if (std::abs(values[index] - expected) <= tolerance * (1 + std::abs(expected))) continue;
        return ::testing::AssertionFailure() << name << " is " << values[index] << ", not " << expected;
      }
    }
    return ::testing::AssertionSuccess();
  }

  std::map<std::string, std::vector<double>> results;
};

}  // namespace delta::testing
