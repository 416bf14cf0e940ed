// Losses, optimizers and schedules, through whole training steps that are small enough to work by hand.
#include "ml/training/training_step.h"

#include <cmath>

#include "config/yaml.h"
#include "delta/backends/reference/reference_backend.h"
#include "ml/optimizers/loss_scaling.h"
#include "ml/planning/step_memory.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using config::parse_yaml;
using testing::fails_with;

constexpr const char* kZeroConvolution = "Conv2D: {filters: 2, kernel_size: 1, kernel_initializer: zeros}";

StepRecipe recipe_of(const std::string& layers, const std::string& loss, const std::string& optimizer,
                     std::vector<double> class_weights = {1, 1}) {
  return {read_layers(parse_yaml("[Input: {shape: [~, ~, 1]}, " + layers + "]")),
          read_loss(parse_yaml(loss)),
          read_optimizer(parse_yaml(optimizer)),
          {std::move(class_weights)}};
}

struct Trial {
  Trial(const StepRecipe& recipe, int64_t pixels) : step(engine, recipe, {1, 1, pixels, 1}, 0) { step.initialise(); }

  Engine engine{make_reference_backend()};
  TrainingStep step;
};

// The probabilities of class 0 are 3/4, 1/2, 1/4 and 9/10.
double loss_of(const std::string& loss, const std::vector<int32_t>& labels,
               std::vector<double> class_weights = {1, 1}) {
  Trial trial(recipe_of(kZeroConvolution + std::string(", Softmax"), loss, "SGD", std::move(class_weights)), 4);
  store_weights({{"conv2d/kernel", {{1, 1, 1, 2}, {1, 0}}}}, trial.engine);
  const std::vector<float> pixels = {std::log(3.0F), 0, -std::log(3.0F), std::log(9.0F)};
  const double value = trial.step.run({pixels, {labels}, 0, 0.1});
  EXPECT_TRUE(is_finite(trial.step.weights().at("conv2d/kernel")));
  return value;
}

TEST(Losses, CrossEntropyIsTheWeightedMeanOverLabelledPixels) {
  EXPECT_NEAR(loss_of("cross_entropy", {0, 0, 1, -1}), -(2 * std::log(0.75) + std::log(0.5)) / 3, 1e-6);
  EXPECT_NEAR(loss_of("sparse_categorical_crossentropy", {0, 0, 1, -1}, {1, 3}),
              -(4 * std::log(0.75) + std::log(0.5)) / 3, 1e-6);
}

TEST(Losses, SoftDiceIsPooledPerClass) {
  const double first = (2 * 1.25 + 1) / (1.5 + 2 + 1);
  const double second = (2 * 0.75 + 1) / (1.5 + 1 + 1);
  EXPECT_NEAR(loss_of("soft_dice", {0, 0, 1, -1}), 1 - (first + second) / 2, 1e-6);
  EXPECT_NEAR(loss_of("soft_dice", {0, 0, 1, -1}, {1, 3}), 1 - (first + 3 * second) / 4, 1e-6);
  EXPECT_NEAR(loss_of("[cross_entropy, soft_dice: {weight: 0.5}]", {0, 0, 1, -1}),
              -(2 * std::log(0.75) + std::log(0.5)) / 3 + 0.5 * (1 - (first + second) / 2), 1e-6);
}

struct HalfTrial {
  explicit HalfTrial(const std::string& layers, const std::string& optimizer)
      : step(engine, recipe_of(layers, "cross_entropy", optimizer), {1, 1, 4, 1}, 0) {
    step.initialise();
  }
  double run(int64_t number, float size = 1, double rate = 0.02) {
    const std::vector<float> pixels = {size, -size, 2 * size, -2 * size};
    const std::vector<int32_t> labels = {0, 1, 0, 1};
    return step.run({pixels, {labels}, number, rate});
  }
  double scale() const { return engine.parameters().get(kLossScaleParameter).view().at(0); }

  Engine engine{make_reference_backend(DType::f16)};
  TrainingStep step;
};

TEST(LossScaling, LetsFloat16Converge) {
  HalfTrial trial(
      "Conv2D: {filters: 8, kernel_size: 1}, BatchNormalization, ReLU, Conv2D: {filters: 2, kernel_size: 1}, Softmax",
      "Adam");
  EXPECT_GT(trial.run(0), 0.1);
  for (int64_t step = 1; step < 150; ++step) trial.run(step);
  EXPECT_LT(trial.run(150), 0.005);
}

TEST(LossScaling, AnOverflowSkipsTheStepAndHalvesTheScale) {
  HalfTrial trial(kZeroConvolution + std::string(", Softmax"), "Adam");
  // The filter's gradient is 0.75 times the pixels' size: at 4 and a scale of 2^15, beyond float16's 65,504.
  trial.run(0, 4);
  EXPECT_EQ(trial.scale(), 16384);
  EXPECT_EQ(trial.step.weights().at("conv2d/kernel").values, (std::vector<float>{0, 0}));
  trial.run(1, 4);
  EXPECT_EQ(trial.scale(), 16384);
  // Adam's first step moves each weight by the rate.
  EXPECT_NEAR(trial.step.weights().at("conv2d/kernel").values[0], 0.02, 1e-6);
}

TEST(LossScaling, KeepsGradientsThatFloat16WouldLoseAndDoublesAfterTwoThousandSteps) {
  HalfTrial trial(kZeroConvolution + std::string(", Softmax"), "SGD");
  trial.run(0, 0x1p-24F, 1);
  EXPECT_EQ(trial.step.weights().at("conv2d/kernel").values[0], 0.75 * 0x1p-24);
  for (int64_t step = 1; step < 1999; ++step) trial.run(step);
  EXPECT_EQ(trial.scale(), 32768);
  trial.run(1999);
  EXPECT_EQ(trial.scale(), 65536);
}

TEST(LossScaling, TakesOverTheOptimizerOfAFloat32Run) {
  const std::string layers = kZeroConvolution + std::string(", Softmax");
  const StepRecipe recipe = recipe_of(layers, "cross_entropy", "Adam");
  Trial exact(recipe, 4);
  exact.step.run({std::vector<float>{1, 2, 3, 4}, {std::vector<int32_t>{0, 0, 1, 1}}, 0, 0.1});
  HalfTrial trial(layers, "Adam");
  EXPECT_TRUE(trial.step.restore(recipe, exact.step.weights(), exact.step.optimizer_state()));
  EXPECT_EQ(trial.step.optimizer_state().at("conv2d/kernel/m").values,
            exact.step.optimizer_state().at("conv2d/kernel/m").values);
}

TEST(Losses, AreZeroWithoutLabels) { EXPECT_EQ(loss_of("[cross_entropy, soft_dice]", {-1, -1, -1, -1}), 0); }

TEST(Losses, NoneSeesAnUnlabelledPixel) {
  for (const config::NamedSchema& kind : loss_schemas()) {
    if (kind.name.starts_with("Mapped") || kind.name == "surface") continue;
    const auto outcome = [&](float unlabelled) {
      Trial trial(recipe_of("Conv2D: {filters: 2, kernel_size: 1, activation: softmax}", kind.name, "SGD"), 3);
      const double loss = trial.step.run({std::vector{0.5F, unlabelled, -1.0F}, {std::vector{0, -1, 1}}, 0, 0.1});
      return std::pair(loss, trial.step.weights());
    };
    EXPECT_EQ(outcome(0), outcome(7)) << kind.name;
    EXPECT_EQ(loss_of(kind.name, {-1, -1, -1, -1}), 0) << kind.name;
  }
}

TEST(Losses, IncludeTheNetworksPenalties) {
  const auto loss_at = [](const std::string& layers, double kl_weight) {
    Trial trial(recipe_of("Conv2D: {filters: 2, kernel_size: 1, kernel_initializer: ones, " + layers, "mse", "SGD"), 1);
    return trial.step.run({.images = std::vector{1.0F}, .truth = {std::vector{-1}}, .kl_weight = kl_weight});
  };
  EXPECT_NEAR(loss_at("kernel_regularizer: l2}", 0), 2 * 0.01, 1e-7);
  // The mean and the log variance are 1 in both channels.
  EXPECT_NEAR(loss_at("name: a}, GaussianSample: {inputs: [a, a]}", 1), (std::exp(1) - 1) / 2, 1e-6);
  EXPECT_EQ(loss_at("name: a}, GaussianSample: {inputs: [a, a]}", 0), 0);
}

// One pixel of value 0 and class 0, at a rate of 0.1: the biases are b and -b, and the gradient is sigmoid(2b) - 1.
double bias_after(const std::string& optimizer, int steps) {
  Trial trial(recipe_of(kZeroConvolution, "cross_entropy", optimizer), 1);
  for (int step = 0; step < steps; ++step) trial.step.run({std::vector{0.0F}, {std::vector{0}}, step, 0.1});
  return trial.step.weights().at("conv2d/bias").values[0];
}

double descent_at(double bias) { return 1 - 1 / (1 + std::exp(-2 * bias)); }

TEST(Optimizers, SgdFollowsKeras) {
  EXPECT_NEAR(bias_after("SGD", 2), 0.05 + 0.1 * descent_at(0.05), 1e-6);
  EXPECT_NEAR(bias_after("SGD: {momentum: 0.9}", 2), 0.05 + 0.9 * 0.05 + 0.1 * descent_at(0.05), 1e-6);
  EXPECT_NEAR(bias_after("SGD: {momentum: 0.9, nesterov: true}", 1), 0.9 * 0.05 + 0.05, 1e-6);
}

TEST(Optimizers, AdamAndAdamWFollowKeras) {
  const double mean = (0.09 * 0.5 + 0.1 * descent_at(0.1)) / (1 - 0.81);
  const double square = (0.000999 * 0.25 + 0.001 * std::pow(descent_at(0.1), 2)) / (1 - 0.998001);
  const double second_move = 0.1 * mean / std::sqrt(square);
  EXPECT_NEAR(bias_after("adam", 2), 0.1 + second_move, 1e-5);
  EXPECT_NEAR(bias_after("AdamW: {weight_decay: 0.5}", 2), 0.1 * (1 - 0.1 * 0.5) + second_move, 1e-5);
  EXPECT_NEAR(bias_after("Adam: {epsilon: 1, beta_2: 0.75}", 1), 0.1 * 0.5 / 0.1 * 0.05 / (0.25 + 1), 1e-6);
}

TEST(Optimizers, RefuseWhatTheyDoNotSupport) {
  EXPECT_TRUE(fails_with([] { read_optimizer(parse_yaml("Adam: {use_ema: true}")); }, {"does not take 'use_ema'"}));
  EXPECT_TRUE(fails_with([] { read_optimizer(parse_yaml("SGD: {learning_rate: -1}")); }, {"above 0"}));
  EXPECT_TRUE(fails_with([] { read_loss(parse_yaml("softdice")); }, {"did you mean 'soft_dice'"}));
}

TEST(Schedule, WarmsUpThenDecaysOverTheRestOfTheRun) {
  const Schedule schedule = schedule_type().read(
      parse_yaml("CosineDecay: {initial_learning_rate: 1, warmup_target: 5, warmup_steps: 4, alpha: 0.2}"));
  EXPECT_DOUBLE_EQ(schedule.rate_at(1, 24), 2);
  EXPECT_DOUBLE_EQ(schedule.rate_at(4, 24), 5);
  EXPECT_DOUBLE_EQ(schedule.rate_at(14, 24), 3);
  EXPECT_DOUBLE_EQ(schedule.rate_at(30, 24), 1);
  EXPECT_TRUE(schedule.follows_length());
  EXPECT_EQ(schedule_type().read(0.5).rate_at(7, 9), 0.5);
}

TEST(TrainingStep, BatchNormStoresTheUnbiasedVariance) {
  Trial trial(
      recipe_of(std::string("BatchNormalization: {momentum: 0.75}, ") + kZeroConvolution, "cross_entropy", "SGD"), 2);
  trial.step.run({std::vector{1.0F, 5.0F}, {std::vector{0, 1}}, 0, 0.1});
  EXPECT_FLOAT_EQ(trial.step.weights().at("batch_normalization/moving_mean").values[0], 0.25 * 3);
  EXPECT_FLOAT_EQ(trial.step.weights().at("batch_normalization/moving_variance").values[0], 0.75 + 0.25 * 8);
}

TEST(TrainingStep, TheLargestBatchGrowsWithMemory) {
  Engine engine(make_reference_backend());
  const StepRecipe recipe = recipe_of(kZeroConvolution, "cross_entropy", "SGD");
  const Shape wanted{1000, 100, 100, 1};
  const int64_t in_ten_megabytes = largest_batch(engine, recipe, wanted, 10'000'000);
  EXPECT_GT(in_ten_megabytes, 0);
  EXPECT_NEAR(largest_batch(engine, recipe, wanted, 20'000'000), 2 * in_ten_megabytes, 1);
  EXPECT_EQ(largest_batch(engine, recipe, wanted, 1000), 0);
}

}  // namespace
}  // namespace delta::ml
