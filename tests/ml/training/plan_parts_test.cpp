// Muon, weight averaging and calibration, each against values that are worked out here.
#include <bit>
#include <cmath>

#include "config/yaml.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/tensor/random.h"
#include "ml/model/model.h"
#include "ml/optimizers/orthogonalisation.h"
#include "ml/prediction/scoring.h"
#include "ml/training/calibration.h"
#include "ml/training/trainer.h"
#include "ml/training/training_step.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using config::parse_yaml;

// 32 x 8, between the orthonormal columns of two Hadamard matrices.
std::vector<float> with_singular_values(const std::vector<double>& values) {
  const auto sign = [](unsigned row, unsigned column) { return std::popcount(row & column) % 2 == 0 ? 1 : -1; };
  std::vector<float> matrix(32 * 8);
  for (unsigned at = 0; at < matrix.size(); ++at) {
    for (unsigned index = 0; index < 8; ++index)
      matrix[at] += static_cast<float>(sign(at / 8, 3 * index + 1) * values[index] * sign(at % 8, index) / 16);
  }
  return matrix;
}

TEST(Muon, PutsEachSingularValueThroughItsPolynomialFiveTimes) {
  std::vector<double> values = {12, 4, 3, 0.5, 0.1, 0.02, 0.001, 0};
  const std::vector<float> filter = with_singular_values(values);
  double squares = 0;
  for (const double value : values) squares += value * value;
  for (double& value : values) {
    value /= std::sqrt(squares);
    for (int round = 0; round < 5; ++round)
      value = 3.4445 * value - 4.775 * std::pow(value, 3) + 2.0315 * std::pow(value, 5);
  }
  const Shape shape{2, 2, 8, 8};
  Graph graph;
  graph.add_output("moved", orthogonalised({&graph, input(graph, "filter", {shape})}).value);
  Engine engine(make_cpu_backend(1));
  const auto machine = engine.load(std::move(graph));
  machine->let("filter", TensorView::of(shape, filter.data()));
  machine->run();
  const std::vector<float> expected = with_singular_values(values);
  for (int64_t at = 0; at < shape.elements(); ++at) EXPECT_NEAR(machine->output("moved").at(at), expected[at], 1e-3);
}

TEST(Muon, MovesTheFirstAndLastLayersAsAdamDoesAndAHiddenOneEvenly) {
  const auto after_step = [](const char* optimizer, double rate) {
    const StepRecipe recipe{
        read_layers(
            parse_yaml("[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 8, kernel_size: 1, activation: relu, name: a}, "
                       "Conv2D: {filters: 8, kernel_size: 3, padding: same, activation: relu, name: b}, "
                       "Conv2D: {filters: 2, kernel_size: 1, name: c}, Softmax]")),
        read_loss(parse_yaml("cross_entropy")),
        read_optimizer(parse_yaml(optimizer)),
        {{1, 1}}};
    Engine engine(make_cpu_backend(1));
    TrainingStep step(engine, recipe, {1, 16, 16, 1}, 0);
    step.initialise();
    RandomStream random(1, 0, 0, "pixels");
    std::vector<float> pixels;
    std::vector<int32_t> labels;
    while (pixels.size() < 256) labels.push_back(pixels.emplace_back(random.normal()) > 0 ? 1 : 0);
    step.run({pixels, {labels}, 0, rate});
    return step.weights();
  };
  const Weights before = after_step("SGD", 0);
  const Weights adam = after_step("Adam", 0.01);
  const Weights muon = after_step("Muon", 0.01);
  for (const char* name : {"a/kernel", "b/bias", "c/kernel"}) EXPECT_EQ(muon.at(name), adam.at(name));
  double squares = 0;
  double agreement = 0;
  for (size_t at = 0; at < 576; ++at) {
    const double move = muon.at("b/kernel").values[at] - before.at("b/kernel").values[at];
    squares += move * move;
    agreement += move * (adam.at("b/kernel").values[at] - before.at("b/kernel").values[at]);
  }
  EXPECT_NEAR(std::sqrt(squares / 576), 0.2 * 0.01, 0.0006);
  EXPECT_GT(agreement, 0);
}

TEST(WeightAverage, LagsByATwentiethOfTheRun) {
  Weights average;
  for (int64_t step = kStepsBetweenAverages; step <= 8000; step += kStepsBetweenAverages)
    add_to_average(average, {{"w", {{2}, {static_cast<float>(step), 0.3F}}}}, step);
  EXPECT_NEAR(average.at("w").values[0], 8000 * 0.95, 25);
  EXPECT_EQ(average.at("w").values[1], 0.3F);
}

// Labels are drawn from true probabilities, and the model's logits are `exaggeration` times the true ones.
std::optional<Calibration> calibration_for(double exaggeration, int64_t pixels) {
  RandomStream random(3, 0, 0, "logits");
  std::vector<float> outputs;
  std::vector<int32_t> labels;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const double logit = 2 * random.normal();
    labels.push_back(random.uniform() < 1 / (1 + std::exp(-logit)) ? 1 : 0);
    for (const int sign : {1, -1})
      outputs.push_back(static_cast<float>(1 / (1 + std::exp(sign * exaggeration * logit))));
  }
  TemperatureSearch search(pixels);
  search.add({{1, pixels}, 2, outputs, labels});
  return search.result();
}

TEST(Calibration, FindsTheFactorByWhichLogitsAreExaggerated) {
  for (const double exaggeration : {0.6, 1.0, 2.3}) {
    const Calibration found = calibration_for(exaggeration, 50'000).value();
    EXPECT_NEAR(found.temperature / exaggeration, 1, 0.03);
    // The mean of the larger of p and 1 - p, for logits of deviation 2.
    EXPECT_NEAR(found.confidence_after, 0.778, 0.006);
  }
  EXPECT_FALSE(calibration_for(2, 100));
}

TEST(Calibration, IsOnlyForLogitsThatScaleWithALayersWeights) {
  const auto can = [](const std::string& layers) {
    return can_calibrate({.network = read_layers(parse_yaml("[Input: {shape: [~, ~, 1]}, " + layers + "]"))});
  };
  EXPECT_TRUE(can("Conv2D: {filters: 2, kernel_size: 1, activation: softmax}"));
  EXPECT_TRUE(can("Conv2D: {filters: 2, kernel_size: 1}, UpSampling2D, Softmax"));
  EXPECT_FALSE(can("Conv2D: {filters: 2, kernel_size: 1, activation: softmax}, UpSampling2D"));
  EXPECT_FALSE(can("Conv2D: {filters: 2, kernel_size: 1, activation: sigmoid}"));
  EXPECT_FALSE(can("Conv2D: {filters: 2, kernel_size: 1}, BatchNormalization, Softmax"));
}

}  // namespace
}  // namespace delta::ml
