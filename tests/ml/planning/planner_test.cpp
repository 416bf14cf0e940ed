// The planner, on surveys that are written down here. No file is read.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "config/yaml.h"
#include "ml/options/data_options.h"
#include "ml/options/general_options.h"
#include "ml/planning/plan.h"
#include "runs/config/options.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using config::parse_yaml;
using Sizes = std::vector<int64_t>;

constexpr ObjectSizes kSpeckle{32, 4, 16, true};
constexpr ObjectSizes kBuildings{32, 8, 16, true};

// One scene that is labelled all over, with two classes.
Survey survey_of(ObjectSizes objects, int64_t bands = 3, int64_t side = 1024) {
  Survey survey;
  survey.object_sizes = objects;
  Dataset& data = survey.training;
  data.classes = imagery::make_class_table({{.value = 0}, {.value = 1}});
  data.class_pixels = {side * side / 2, side * side / 2};
  data.inputs.bands.resize(bands);
  LabelledScene& scene =
      data.scenes.emplace_back(LabelledScene{.size = {side, side}, .coverage = Coverage({side, side})});
  scene.coverage.record(imagery::whole(scene.size), std::vector<uint8_t>(side * side, 1));
  return survey;
}

Machine machine_for_batches_of(int64_t most) {
  return {.largest_batch = [most](const StepRecipe&, const Shape& images) { return std::min(images.batch(), most); }};
}

PlanRequest request_of(const std::string& yaml) {
  config::Config config(config_schema());
  config.apply(parse_yaml(yaml));
  config.apply("train.validation.from_training", false);
  return {config, {"Elder", {64, 32}, 20, 7, 100, "sparse_categorical_accuracy"}, network_source(config, {}, {})};
}

Plan plan_for(const std::string& yaml, const Survey& survey, const Machine& machine = machine_for_batches_of(1000)) {
  const PlanRequest request = request_of(yaml);
  Plan plan;
  for (const Stage stage :
       {Stage::recipe, Stage::reading, Stage::sizing, Stage::network, Stage::split, Stage::schedule})
    extend_plan(plan, stage, request, survey, machine);
  return plan;
}

config::Value decided(const Plan& plan, const config::AnyOption& key) {
  const auto last = std::ranges::find(plan.decisions.rbegin(), plan.decisions.rend(), &key, &Decision::key);
  return last == plan.decisions.rend() ? config::Value() : last->value;
}

int64_t param(Plan plan, const char* name) { return plan.source.params[name].integer(); }

TEST(Planner, SizesTheUNetToTheObjects) {
  const auto shape_for = [](ObjectSizes objects) {
    const Plan plan = plan_for("{}", survey_of(objects));
    return Sizes{param(plan, "stride"), param(plan, "depth"), plan.images.extent().rows};
  };
  EXPECT_EQ(shape_for(kSpeckle), (Sizes{1, 2, 32}));
  EXPECT_EQ(shape_for(kBuildings), (Sizes{2, 4, 128}));
  EXPECT_EQ(shape_for({100, 40, 60, true}), (Sizes{4, 4, 256}));
  EXPECT_EQ(shape_for({100, 40, 3, true})[0], 1) << "one thin class";
  EXPECT_EQ(shape_for({100, 40, 60, false}), (Sizes{1, 2, 32})) << "sample polygons";
  EXPECT_EQ(param(plan_for("{}", survey_of({}, 3)), "width"), 8);
  EXPECT_EQ(param(plan_for("{}", survey_of({}, 13)), "width"), 16);
  const Plan few = plan_for("{}", survey_of({}, 6, 26));
  EXPECT_EQ((Sizes{param(few, "depth"), param(few, "kernel")}), (Sizes{0, 1}));
}

TEST(Planner, DoublesWidthAndBatchForSixteenTimesTheWorkButOnlyUnderATimeLimit) {
  Survey survey = survey_of({});
  survey.object_sizes.reset();
  Machine large = machine_for_batches_of(1000);
  large.threads = 16;
  const Plan usual = plan_for("train: {time_limit: 10m}", survey);
  const Plan grown = plan_for("train: {time_limit: 10m}", survey, large);
  EXPECT_EQ(param(grown, "width"), 2 * param(usual, "width"));
  EXPECT_EQ(grown.images.batch(), 2 * usual.images.batch());
  EXPECT_EQ(param(plan_for("{}", survey, large), "width"), param(usual, "width"));
}

TEST(Planner, FitsTheBatchToMemoryAndTheLengthToTheData) {
  const Plan plan = plan_for("train: {max_tile_offset: 0}", survey_of(kBuildings), machine_for_batches_of(2));
  EXPECT_EQ(plan.images.batch(), 2);
  // 64 tiles of 128, for 30 epochs.
  EXPECT_EQ(plan.steps_per_epoch, 32);
  EXPECT_EQ(plan.total_steps, 960);
}

TEST(Planner, DecidesNothingThatTheUserHasSetOrChosenAnAlternativeTo) {
  const Plan plan = plan_for("train: {batch_size: 3, total_steps: 10, optimizer: SGD}", survey_of(kSpeckle));
  for (const config::AnyOption* key : config::OptionList{&option::kBatchSize, &option::kEpochs, &option::kOptimizer})
    EXPECT_TRUE(decided(plan, *key).is_null()) << key->key;
  EXPECT_EQ(plan.images.batch(), 3);
  EXPECT_EQ(plan.total_steps, 10);
}

TEST(Planner, TakesTheGivenDefaultsWithoutTheRecipe) {
  const Plan plan = plan_for("train: {plan: false}", survey_of(kSpeckle));
  EXPECT_EQ(plan.images, (Shape{20, 64, 32, 3}));
  EXPECT_EQ(decided(plan, option::kEpochs), config::Value(7));
}

TEST(Planner, TakesTheRootOfASkewedBandOnly) {
  Survey survey = survey_of(kBuildings, 2);
  survey.band_values.resize(2);
  for (int index = 0; index < 2000; ++index) {
    survey.band_values[0].push_back(std::exp(static_cast<float>(index) / 200));
    survey.band_values[1].push_back(static_cast<float>(5000 + index));
  }
  const imagery::PreprocessingStep first = plan_for("{}", survey).preprocessing.value().steps.at(0);
  EXPECT_EQ(first.kind, imagery::PreprocessingStep::Kind::cbrt);
  EXPECT_EQ(first.arguments, (std::vector<double>{1, 0}));
}

TEST(Planner, ReturnsItsRemarksAndReasonsAndLogsNothing) {
  std::string logged;
  log::redirect([&](std::string_view text) { logged += text; });
  const Plan plan = plan_for("io: {tile_size: 48}", survey_of(kBuildings));
  log::redirect({});
  EXPECT_EQ(logged, "");
  EXPECT_EQ(plan.remarks.at(0).hint, "use a multiple of 32");
  for (const Decision& decision : plan.decisions) EXPECT_NE(decision.reason, "") << decision.key->key;
}

TEST(Planner, WritesAConfigThatGivesTheSamePlanOnAnotherMachine) {
  const Plan first = plan_for("{}", survey_of(kSpeckle), machine_for_batches_of(5));
  config::Config config = request_of("{}").config;
  write_plan(first.decisions, config);
  const Plan again = plan_for(config::to_yaml(config.resolved(inheriting_sections())), survey_of(kBuildings));
  EXPECT_EQ(again.images, first.images);
  EXPECT_EQ(again.total_steps, first.total_steps);
  EXPECT_EQ(again.shape.parameters(), first.shape.parameters());
  EXPECT_EQ(describe(again.recipe.optimizer), describe(first.recipe.optimizer));
}

TEST(Planner, RefusesToKeepTheBestWeightsWithoutValidation) {
  EXPECT_TRUE(
      testing::fails_with([] { plan_for("train: {keep: best}", survey_of(kSpeckle)); }, {"no validation data"}));
}

}  // namespace
}  // namespace delta::ml
