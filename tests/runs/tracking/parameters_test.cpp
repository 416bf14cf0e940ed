#include "runs/tracking/parameters.h"

#include "config/yaml.h"
#include "tests/runs/tracking/tracked_workspace.h"

namespace delta::testing {
namespace {

using config::Value;

void expect_round_trip(const Value& tree) {
  const ml::GatheredOptions gathered = ml::gather_options(ml::flatten(tree), {});
  std::vector<config::Member> options = ml::options_in(tree);
  std::ranges::sort(options, {}, &config::Member::key);
  // As text, so that the order of each map's keys counts.
  EXPECT_EQ(config::to_json(Value::map(gathered.options)), config::to_json(Value::map(options)));
}

TEST(Parameters, AreFlatAndComeBackWithTheirTypesAndOrder) {
  const Value tree = config::parse_yaml(R"(
dataset: {classes: {1: forest, 2: 'true'}, images: {files: '*.tif', extension: '007'}}
io: {tile_size: [16, 32]}
train: {optimizer: {Adam: {learning_rate: 1e-3, amsgrad: true}}, loss: {dice: ~}}
)");
  const ml::Parameters expected = {{"dataset.classes", "{1: forest, 2: \"true\"}"},
                                   {"dataset.images.extension", "\"007\""},
                                   {"dataset.images.files", "\"*.tif\""},
                                   {"io.tile_size", "[16, 32]"},
                                   {"train.loss.dice", "~"},
                                   {"train.optimizer.Adam._order", "[learning_rate, amsgrad]"},
                                   {"train.optimizer.Adam.amsgrad", "true"},
                                   {"train.optimizer.Adam.learning_rate", "1e-3"}};
  EXPECT_EQ(ml::flatten(tree), expected);
  expect_round_trip(tree);
}

TEST(Parameters, LongValuesAreSplitWithinMlflowsLimits) {
  Value tree;
  Value& layers = tree["train"]["network"]["layers"] = Value::list();
  for (int index = 0; index < 12; ++index)
    layers.items().push_back(config::parse_yaml(fmt::format("Conv2D: {{filters: {}}}", index)));
  Value& files = tree["dataset"]["images"]["files"] = Value::list();
  for (int index = 0; index < 5000; ++index) files.items().emplace_back(fmt::format("/снимки/{}.tif", index));
  const ml::Parameters parameters = ml::flatten(tree);
  EXPECT_EQ(parameters.at("train.network.layers.10"), "{Conv2D: {filters: 10}}");
  for (const auto& [key, text] : parameters) {
    EXPECT_LE(text.size(), 6000U);
    EXPECT_EQ(config::parse_json(config::to_json(text)).text(), text) << key << " is cut inside a letter";
  }
  expect_round_trip(tree);
}

TEST(Parameters, GapsAndStrangersAreNoticed) {
  EXPECT_TRUE(fails_with(
      [] {
        ml::gather_options({{"train.metrics.0", "a"}, {"train.metrics.2", "c"}}, {});
      },
      {"'train.metrics.1' is missing"}));
  EXPECT_EQ(ml::gather_options({{"delta.version", "1"}, {"lr", "1"}, {"train.seed", "1"}}, {}).unknown_keys,
            Words{"lr"});
}

TEST(ParametersOfARun, HoldNoSignatureOfAUrl) {
  const ml::StoredRun run{.config =
                              config::parse_yaml("dataset: {images: {files: 'https://example.org/a.tif?sig=x'}}")};
  EXPECT_EQ(config::parse_yaml(ml::parameters_of(run).at("dataset.images.files")).text(),
            "https://example.org/a.tif?***");
}

using StoredParameters = TrackedWorkspace;

TEST_F(StoredParameters, ReplaceConfigsAndFlagsSoThatTheRunRepeats) {
  succeeds(short_run("first") + Words{"--seed", "4", "--set", "mlflow.uri=stored"});
  const Words local = {"--seed",    "9", "--set", "train.total_steps=3", "--set", "dataset.images.nodata_value=2003",
                       "--threads", "1"};
  const Outcome outcome = succeeds(small_run({"--output-dir", "again", "--params-from", "first"}) + local);
  EXPECT_EQ(model_of("again"), model_of("first"));
  EXPECT_TRUE(
      mentions(outcome.err, {"train.seed: 9 -> 4", "train.total_steps: 3 -> unset", "train.epochs: unset -> 2"}));

  const ScopedVariable source("DELTA_PARAMS_FROM", "first");
  Value dumped = config::parse_json(succeeds(Words{"dump", "--set", "train.seed=9", "--threads", "1"}).out);
  EXPECT_EQ(dumped["train"]["seed"], Value(4));
  EXPECT_EQ(dumped["general"]["threads"], Value(1));
  EXPECT_TRUE(dumped["mlflow"]["uri"].is_null());
}

TEST_F(StoredParameters, NeedARunOrAServer) {
  EXPECT_TRUE(refuses(small_run({"--params-from", "images"}), 1, {"'images' is no run folder"}));
  EXPECT_TRUE(refuses(small_run({"--params-from", "mlflow:abc"}), 1, {"MLFLOW_TRACKING_URI"}));
}

}  // namespace
}  // namespace delta::testing
