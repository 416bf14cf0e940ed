// Losses, optimizers, metrics, schedules and callbacks against what tests/keras/make_training_fixtures.py had Keras
// give.
#include <fmt/core.h>

#include <cmath>

#include "config/json.h"
#include "config/yaml.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "ml/options/training_options.h"
#include "ml/training/training_step.h"
#include "runs/config/options.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using config::parse_yaml;
using Json = config::Value;

constexpr int64_t kTiles = 2;
constexpr int64_t kBands = 2;

std::vector<Json> cases_of(const char* group) {
  std::vector<Json> cases = config::parse_json(testing::contents_of(DELTA_KERAS_FIXTURE))[group].items();
  EXPECT_FALSE(cases.empty());
  return cases;
}

StepRecipe recipe_of(Json& example, Extent size) {
  config::Config config(config_schema());
  config.apply(Json::map({{"train", example["train"]}}));
  const Network network = read_layers(
      parse_yaml(fmt::format("[Input: {{shape: [~, ~, 2]}}, Conv2D: {{filters: {}, kernel_size: 1, activation: {}}}]",
                             example["outputs"].integer(), example["ending"].text())));
  imagery::ClassTable classes = {{10, "a"}, {20, "b"}, {30, "c"}};
  if (example["uneven"].boolean()) {
    classes[1].weight = 2;
    classes[2].weight = 0.5;
  }
  if (config.get(option::kAutoencoder)) classes.clear();
  return read_recipe(config, network, measure_network(network, kBands, size), kBands, classes, choose_task(config));
}

// The generator's images, labels and first weights.
class Trial {
 public:
  explicit Trial(Json& example)
      : size_{example["size"].items()[0].integer(), example["size"].items()[1].integer()},
        recipe_(recipe_of(example, size_)),
        step_(engine_, recipe_, Shape::image(kTiles, size_, kBands), 0) {
    for (int tile = 0; tile < kTiles; ++tile) {
      for (int row = 0; row < size_.rows; ++row) {
        for (int column = 0; column < size_.columns; ++column)
          add_pixel(tile, row, column, example["uneven"].boolean());
      }
    }
    const int64_t outputs = example["outputs"].integer();
    Weight kernel{{1, 1, kBands, outputs}};
    Weight bias{{outputs}};
    for (int band = 0; band < kBands; ++band) {
      for (int output = 0; output < outputs; ++output) {
        kernel.values.push_back(
            static_cast<float>((band == output ? 0.7 : 0) + 0.2 * std::cos(1 + 2 * band + 3 * output)));
      }
    }
    for (int output = 0; output < outputs; ++output) bias.values.push_back(0.1F * static_cast<float>(output + 1));
    step_.initialise();
    step_.set_weights({{"conv2d/kernel", kernel}, {"conv2d/bias", bias}});
  }

  const StepRecipe& recipe() const { return recipe_; }

  double run(int64_t step, double rate, std::vector<Tally>* tallies = nullptr) {
    return step_.run({images_, {labels_, images_}, step, rate}, {}, tallies);
  }

  std::vector<float> weights() const {
    Weights named = step_.weights();
    std::vector<float> all = named["conv2d/kernel"].values;
    for (const float bias : named["conv2d/bias"].values) all.push_back(bias);
    return all;
  }

 private:
  void add_pixel(int tile, int row, int column, bool is_uneven) {
    const int label = (row / 3 + column / 2 + tile) % 3;
    for (int band = 0; band < kBands; ++band) {
      images_.push_back(
          static_cast<float>(std::sin(0.37 * row + 0.61 * column * (band + 1) + tile) + (label == band + 1 ? 1 : 0)));
    }
    const bool is_unlabelled = is_uneven && (5 * row + 3 * column + tile) % 7 == 0;
    labels_.push_back(is_unlabelled ? -1 : recipe_.objective.has_target_image() ? 0 : label);
  }

  Engine engine_{make_cpu_backend(1)};
  Extent size_;
  StepRecipe recipe_;
  TrainingStep step_;
  std::vector<float> images_;
  std::vector<int32_t> labels_;
};

void expect_close(double ours, const Json& kerass, double slack) {
  EXPECT_NEAR(ours, kerass.number(), slack + 1e-4 * std::abs(kerass.number()));
}

TEST(Keras, LossesAndTheirGradientsAgree) {
  for (Json& example : cases_of("losses")) {
    SCOPED_TRACE(config::to_json(example));
    example["train"]["optimizer"] = "SGD";
    Trial trial(example);
    const std::vector<float> before = trial.weights();
    expect_close(trial.run(0, 1), example["loss"], 1e-5);
    const std::vector<float> after = trial.weights();
    for (size_t at = 0; at < before.size(); ++at)
      expect_close(before[at] - after[at], example["gradients"].items().at(at), 1e-5);
  }
}

TEST(Keras, ThreeStepsOfEachOptimizerAgree) {
  for (Json& example : cases_of("optimizers")) {
    SCOPED_TRACE(config::to_json(example["train"]));
    Trial trial(example);
    for (int64_t step = 0; step < 3; ++step) {
      trial.run(step, trial.recipe().optimizer.schedule.peak);
      const std::vector<float> weights = trial.weights();
      // The default rates move a weight by as little as a millionth.
      const double slack = example["train"]["optimizer"].is_text() ? 2e-7 : 1e-5;
      for (size_t at = 0; at < weights.size(); ++at) {
        EXPECT_NEAR(weights[at], example["weights"].items()[step].items().at(at).number(), slack);
      }
    }
  }
}

TEST(Keras, MetricsAndTheirNamesAgree) {
  for (Json& example : cases_of("metrics")) {
    Trial trial(example);
    std::vector<Tally> tallies;
    trial.run(0, 0, &tallies);
    Figures figures;
    report(trial.recipe().metrics, tallies, "", figures);
    EXPECT_EQ(figures.size(), example["figures"].members().size());
    for (const config::Member& figure : example["figures"].members()) {
      SCOPED_TRACE(figure.key);
      expect_close(figures.contains(figure.key) ? figures[figure.key] : NAN, figure.value, 1e-6);
    }
  }
}

TEST(Keras, SchedulesAgree) {
  for (Json& example : cases_of("schedules")) {
    SCOPED_TRACE(config::to_json(example));
    const Schedule schedule = schedule_type().read(example["schedule"]);
    int64_t step = 0;
    for (const Json& rate : example["rates"].items()) expect_close(schedule.rate_at(step++, 100), rate, 1e-7);
  }
}

TEST(Keras, CallbacksStopAndLowerTheRateAlike) {
  const testing::CapturedLog quiet;
  for (Json& example : cases_of("callbacks")) {
    SCOPED_TRACE(config::to_json(example));
    Callbacks callbacks = read_callbacks(example["callback"]);
    fit_callbacks(callbacks, {{"val_loss", false, true}}, true);
    CallbackEvent event{.kind = CallbackEvent::Kind::after_row, .ends_epoch = true, .scheduled_rate = 1};
    Steering steering;
    for (const Json& loss : example["losses"].items()) {
      event.figures["val_loss"] = loss.number();
      ++event.epoch;
      run_callbacks(callbacks, event, steering);
      expect_close(steering.rate_factor, example["rates"].items().at(event.epoch - 1), 0);
      if (steering.stopped) break;
    }
    EXPECT_EQ(event.epoch, std::ssize(example["rates"].items()));
  }
}

}  // namespace
}  // namespace delta::ml
