// Training as users of NASA DELTA know it: its command line, defaults, metrics and callbacks, and its sample configs.
#include "config/json.h"
#include "config/yaml.h"
#include "nasa/load_model.h"
#include "tests/subcommands/workspace.h"

namespace delta {
namespace {

using testing::contents_of;
using testing::mentions;
using testing::Outcome;
using testing::Words;

constexpr const char* kOneOutput = R"(
io: {tile_size: 16}
dataset: {classes: {10: smooth, 80: rough}, images: {preprocess: [standardize]}}
train:
  batch_size: 3
  steps: 40
  optimizer: {Adam: {learning_rate: 0.02}}
  loss: {MappedBinaryCrossentropy: {mapping: {smooth: 1, rough: 0}}}
  metrics:
    - SparseRecall: {label: smooth, binary: true, name: 'found, "smooth"'}
    - SparsePrecision: {label: smooth, binary: true}
    - SparseBinaryAccuracy: {label: 10, binary: true}
  network:
    layers:
      - Input: {shape: [~, ~, num_bands]}
      - Conv2D: {filters: 8, kernel_size: 3, padding: same, activation: relu}
      - Conv2D: {filters: 1, kernel_size: 1, activation: sigmoid}
)";

using NasaTraining = testing::Workspace;

TEST_F(NasaTraining, ASlipIsNotTakenForAModelsName) {
  EXPECT_TRUE(refuses(small_run({"--step", "5"}), 2, {"did not expect '5'"}));
  EXPECT_TRUE(refuses(small_run({"-o", "new/"}), 1, {"'new/' is a folder"}));
}

TEST_F(NasaTraining, NamesThatAreNotUtf8NeverReachARun) {
  testing::write_raster(folder / "scene.img", {.rows = 32,
                                               .columns = 32,
                                               .value = [](int row, int, int) { return row; },
                                               .band_names = {"0.5 \xB5m"},
                                               .transform = {{10, 0.01, 0, 50, 0, -0.01}},
                                               .crs = "EPSG:4326",
                                               .driver = "ENVI"});
  folder.write("fields.csv", "WKT,crop\n\"POLYGON ((10 50, 11 50, 10 49, 10 50))\",ma\xEFs\n");
  const testing::Words words = {"train",      "small.yaml",  "--image",   "scene.img",     "--label",
                                "fields.csv", "--label-crs", "EPSG:4326", "--label-field", "crop"};
  EXPECT_TRUE(refuses(words, 1, {"'crop'", "fields.csv", "not UTF-8"}));
  succeeds({"train", "--autoencoder", "--image", "scene.img", "--set", "train.total_steps=1", "--output-dir", "run"});
  EXPECT_TRUE(mentions(succeeds({"info", "run/model.delta"}).out, {"0.5 _m"}));
}

TEST_F(NasaTraining, DataIsNeverReplacedByAModel) {
  folder.write("fields.gpkg", "precious");
  EXPECT_TRUE(refuses(small_run({"fields.gpkg"}), 2, {"did not expect", "quotes"}));
  EXPECT_TRUE(refuses(small_run({"-o", "fields.gpkg", "--overwrite"}), 2, {"not of a model"}));
  folder.write("band.raw7", "precious");
  testing::write_raster(folder / "rain.nc", {.driver = "netCDF", .options = {"FORMAT=NC4"}});
  std::filesystem::rename(folder / "rain.nc", folder / "rain.h5");
  for (const char* name : {"band.raw7", "rain.h5"}) {
    EXPECT_TRUE(refuses(small_run({name}), 1, {name, "holds no model"}));
    EXPECT_TRUE(refuses(small_run({"-o", name, "--overwrite"}), 1, {name, "holds no model"}));
  }
  for (const char* name : {"plain", "plain", "m.h5", "m.h5"})
    succeeds(small_run({"--epochs", "1", "--steps", "1", name}));
}

TEST_F(NasaTraining, TheNamedModelIsReplacedAndKeptAsABackup) {
  folder.write("m.h5", "precious");
  const Outcome outcome = succeeds({"train", "--config", "data.yaml", "--config", "small.yaml", "--epochs", "1",
                                    "--disable-mixed-precision", "m.h5"});
  EXPECT_TRUE(mentions(outcome.out, {"Elapsed time = "}));
  EXPECT_EQ(contents_of(folder / "m.h5.bak"), "precious");
  EXPECT_TRUE(contents_of(folder / "m.h5").starts_with("\x89HDF"));

  folder.write("old/saved_model.pb", "precious");
  succeeds(small_run({"--epochs", "1", "old/"}));
  EXPECT_EQ(contents_of(folder / "old.bak/saved_model.pb"), "precious");
  EXPECT_EQ(ml::load_model(folder / "old").classes.size(), 2u);

  EXPECT_TRUE(refuses(small_run({"images"}), 1, {"images"}));
  EXPECT_TRUE(refuses(small_run({"images/b.tif"}), 2, {"did not expect"}));
  EXPECT_TRUE(refuses({"train", "--image", "images", "m.h5"}, 1, {"No labels specified."}));
}

TEST_F(NasaTraining, AMappedOutputIsScoredAsDeltaTestScoresIt) {
  folder.write("one.yaml", kOneOutput);
  succeeds({"train", "data.yaml", "one.yaml", "--output-dir", "run"});
  EXPECT_EQ(ml::load_model(folder / "run").output.targets, (std::vector<std::vector<double>>{{1}, {0}}));
  EXPECT_TRUE(mentions(contents_of(folder / "run/metrics.csv"), {R"(,"val_found, ""smooth""",sparse_precision,)"}));
  config::Value scores = config::parse_json(succeeds({"test", "run", "data.yaml", "--json"}).out);
  config::Value& smooth = scores["classes"].items().at(0);
  EXPECT_GT(scores["accuracy"].number(), 0.85);
  EXPECT_NEAR(metrics("run", R"(val_found, "smooth")").back(), smooth["recall"].number(), 1e-6);
  EXPECT_NEAR(metrics("run", "val_sparse_precision").back(), smooth["precision"].number(), 1e-6);
  EXPECT_NEAR(metrics("run", "val_sparse_binary_accuracy").back(), scores["accuracy"].number(), 1e-6);

  succeeds({"train", "data.yaml", "--init", "run", "--steps", "0", "--output-dir", "tuned"});
  EXPECT_EQ(ml::load_model(folder / "tuned").output, ml::load_model(folder / "run").output);
  EXPECT_NEAR(metrics("tuned", "val_loss").at(0), metrics("run", "val_loss").back(), 1e-6);
}

TEST_F(NasaTraining, CallbacksSteerTheRun) {
  folder.write("one.yaml", kOneOutput);
  folder.write("steer.yaml", R"(
train:
  callbacks:
    - ExponentialLRScheduler: {start_epoch: 1, multiplier: 0.5}
    - EarlyStopping: {monitor: val_loss, mode: max, patience: 2, restore_best_weights: true}
    - ModelCheckpoint: {filepath: worst.h5, monitor: loss, mode: max, save_best_only: true}
    - CSVLogger: {filename: log.csv, separator: ";"}
    - TerminateOnNaN
)");
  succeeds({"train", "data.yaml", "one.yaml", "steer.yaml", "--output-dir", "run"});
  EXPECT_EQ(metrics("run", "learning_rate"), (std::vector{0.02, 0.01, 0.005}));
  succeeds({"train", "data.yaml", "one.yaml", "--epochs", "1", "--output-dir", "one"});
  EXPECT_TRUE(model_of("run") == model_of("one"));
  EXPECT_EQ(ml::load_model(folder / "worst.h5").weights, ml::load_model(folder / "one").weights);
  EXPECT_TRUE(mentions(contents_of(folder / "log.csv"), {"epoch;", ";loss;", "\n0;", "\n2;"}));
}

TEST_F(NasaTraining, HoldsOutSamplesUnlessToldOtherwise) {
  testing::write_pair(folder / "wide.tif", folder / "wide_labels.tif", 256, 256);
  folder.write("one.yaml", kOneOutput);
  const auto run = [&](const std::string& name, const std::string& setting) {
    succeeds({"train", "one.yaml", "--image", "wide.tif", "--label", "wide_labels.tif", "--epochs", "1", "--set",
              setting, "--output-dir", name});
    return config::read_yaml_file(folder / name / "config.yaml")["train"]["validation"];
  };
  EXPECT_EQ(run("quarter", "train.validation.steps=64")["share"].number(), 0.25);
  EXPECT_EQ(run("usual", "train.seed=0")["share"].number(), 0.1);
  run("none", "train.validation={from_training: false, steps: 5}");
  EXPECT_EQ(metrics("usual", "val_loss").size(), 1u);
  EXPECT_TRUE(metrics("none", "val_loss").empty());
  for (const std::string name : {"quarter", "none"}) {
    succeeds({"train", name + "/config.yaml", "--output-dir", name + "_again"});
    EXPECT_TRUE(model_of(name) == model_of(name + "_again"));
  }
}

TEST_F(NasaTraining, RefusesARecipeThatCannotWork) {
  EXPECT_TRUE(refuses_setting("train.loss={MappedDice: {mapping: {10: 0}}}", {"no target for the class"}));
  EXPECT_TRUE(refuses_setting("train.loss={MappedDice: {mapping: [[0, 1, 0], 1]}}", {"3 values", "gives 2"}));
  EXPECT_TRUE(refuses_setting("train.loss={MappedDice: {mapping: [nodata, nodata]}}", {"leaves out every class"}));
  EXPECT_TRUE(refuses_setting("train.loss=surface", {"one output"}));
  EXPECT_TRUE(
      refuses_setting("train.metrics=[SparseRecall: {label: water}]", {"no class has the name or value 'water'"}));
  EXPECT_TRUE(refuses_setting("train.metrics=[MeanIou: {num_classes: 5}]", {"num_classes 5"}));
  EXPECT_TRUE(refuses_setting("train.callbacks=[EarlyStopping: {monitor: val_los}]", {"did you mean 'val_loss'"}));
  EXPECT_TRUE(refuses_setting("train.callbacks=[ModelCheckpoint: {filepath: '{epoch:.2q}.h5'}]", {"no valid field"}));
  EXPECT_TRUE(refuses_setting("train.optimizer={Adam: {clipnorm: 1, clipvalue: 1}}", {"clipnorm", "clipvalue"}));
  EXPECT_TRUE(refuses_setting("train.network.layers=[Input: {shape: [4, 6, 2]}, Conv2D: {filters: 2, kernel_size: 1}]",
                              {"square"}));
  EXPECT_TRUE(refuses(
      small_run({"--steps", "0", "--set", "train.validation=~", "--set", "train.validation.from_training=false"}), 1,
      {"only validates"}));
  EXPECT_TRUE(refuses(small_run({"--autoencoder", "--set", "train.loss=cross_entropy"}), 1, {"needs classes"}));
}

TEST_F(NasaTraining, EachSampleConfigTrainsUnchanged) {
  if (testing::real_data().empty()) GTEST_SKIP() << "set DELTA_TEST_DATA to run the tests on real data";
  for (const auto& file :
       std::filesystem::directory_iterator(testing::real_data().parent_path() / "nasa-delta/samples")) {
    if (file.is_regular_file()) folder.write(file.path().filename(), contents_of(file.path()));
  }
  // The first reuses NASA DELTA's own autoencoder.h5, which a later one replaces.
  for (const std::string name : {"pretrained", "fcn", "chunk", "autoencoder", "efficientnet"}) {
    Words words = {"train", "--config", "dataset.yaml", "--config", name + ".yaml", "--output-dir", name, name + ".h5"};
    if (name == "autoencoder" || name == "efficientnet") words.emplace_back("--autoencoder");
    succeeds(words);
    EXPECT_EQ(ml::load_model(folder / (name + ".h5")).weights, ml::load_model(folder / name).weights);
    if (name != "efficientnet") {
      EXPECT_LT(metrics(name, "loss").back(), 0.9 * metrics(name, "loss").front()) << name;
    }
  }
  succeeds({"train", "dataset.yaml", "fcn.yaml", "--resume", "fcn.h5.bak", "--epochs", "1", "--output-dir", "resumed"});
  EXPECT_LT(metrics("resumed", "loss").front(), 0.8 * metrics("fcn", "loss").front());
  EXPECT_TRUE(ml::load_model(folder / "resumed").inputs.raw_values);
}

}  // namespace
}  // namespace delta
