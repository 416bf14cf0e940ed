// Which ground `delta train` validates on: in folds, after --init, and when a run is resumed.
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/wording.h"
#include "config/json.h"
#include "formats/model_file.h"
#include "nasa/load_model.h"
#include "runs/checkpoints/checkpoint.h"
#include "runs/folder/run_folder.h"
#include "tests/subcommands/mapping_workspace.h"
#include "tests/support/styles.h"
#include "tests/support/vectors.h"

namespace delta::testing {
namespace {

class Validating : public Workspace {
 protected:
  void SetUp() override {
    write_raster(folder / "image.tif", image_at(0, 0, 192, 192));
    write_fields(24);
    folder.write("data.yaml", R"(
dataset: {images: image.tif, labels: {files: fields.gpkg, field: class}}
io: {tile_size: 32}
train: {batch_size: 2, epochs: 1, steps: 4, network: {params: {stride: 1, depth: 1, width: 4, max_width: 4}}})");
  }

  // Of 100 pixels each, and of two classes in turn.
  void write_fields(int count, int first = 0, const char* name = "fields.gpkg") const {
    std::vector<FeatureRecipe> features;
    for (int number = first; number < first + count; ++number) {
      const int top = 4 + number / 6 * 30;
      features.push_back({rectangle(top, 4 + number % 6 * 30, 10, 10), number % 2 ? "wheat" : "rye"});
    }
    write_vectors(folder / name, features);
  }

  static Words training(const std::string& run, const Words& more) {
    return Words{"train", "data.yaml", "--output-dir", run} + more;
  }
  Outcome train(const std::string& run, const Words& more = {}) const { return succeeds(training(run, more)); }

  std::set<std::string> ids(const std::string& run, const std::string& where = "use = 'validation'") const {
    const Texts found = query(folder / run / "split.gpkg", "SELECT feature_id FROM features WHERE " + where);
    return {found.begin(), found.end()};
  }
  config::Value record(const std::string& run) const {
    return config::parse_json(contents_of(folder / run / "run.json"));
  }
  int64_t pixels(const std::string& run, size_t set) const {
    return record(run)["data"].items().at(set).at("pixels").integer();
  }

  // Makes a run's config, model and checkpoint as they were before delta recorded the method and the ground.
  void forget_records(const std::string& run) const {
    const std::string config = contents_of(folder / run / "config.yaml");
    ASSERT_TRUE(mentions(config, {"    method: shuffled\n"}));
    folder.write(run + "/config.yaml", replace_all(config, "    method: shuffled\n", ""));
    ml::Model model = ml::load_model(folder / run);
    model.trained_ground = {};
    std::filesystem::remove(folder / run / "model.delta");
    ml::save_model(model, folder / run / "model.delta");
    const std::filesystem::path last = ml::list_checkpoints(folder / run).at(0).path;
    ml::Checkpoint checkpoint = ml::load_checkpoint(last);
    checkpoint.model.trained_ground = checkpoint.terms.earlier_ground = {};
    for (config::Value* keys : {&checkpoint.terms.config["train"]["validation"], &checkpoint.terms.asked})
      std::erase_if(keys->members(), [](const config::Member& member) { return member.key.ends_with("method"); });
    ml::save_checkpoint(checkpoint, last);
  }
};

TEST_F(Validating, FoldsScoreEveryLabelAndEndInAModelOfAll) {
  const Words folds = {"--folds", "3", "-o", "m.delta", "--json"};
  config::Value report = config::parse_json(train("cv", folds).out);
  EXPECT_EQ(report["together"]["pixels"].integer(), 2400);
  EXPECT_EQ(report["output"].text(), "m.delta");
  EXPECT_EQ(pixels("cv/all", 0), 2400);
  double logs = 0;
  for (const std::string fold : {"1", "2", "3"}) {
    EXPECT_EQ(100 * std::ssize(ids("cv", "fold = " + fold)), pixels("cv/fold-" + fold, 1));
    EXPECT_EQ(ids("cv", "scored_pixels = 100 AND fold = " + fold), ids("cv", "fold = " + fold));
    logs += std::log(record("cv/fold-" + fold)["temperature"].number());
  }
  EXPECT_NEAR(record("cv/all")["temperature"].number(), std::exp(logs / 3), 0.005);
  EXPECT_EQ(attributes_in(default_style(folder / "cv/split.gpkg", "features"), "category", "value"),
            (Texts{"1", "2", "3"}));

  const std::string model = contents_of(folder / "m.delta");
  EXPECT_TRUE(refuses(training("other", folds), 1, {"m.delta"}));
  std::filesystem::remove(folder / "m.delta");
  std::filesystem::remove(folder / "cv/all/model.delta");
  train("cv", folds + Words{"--resume"});
  EXPECT_TRUE(contents_of(folder / "m.delta") == model);
  train("cv", folds + Words{"--resume"});
  succeeds({"train", "cv/all/config.yaml", "--output-dir", "again"});
  EXPECT_TRUE(model_of("again") == model);
  train("raw", {"--set", "train.validation.from_training=false"});
  const auto weight = [&](const char* run) { return ml::load_model(folder / run).weights.at("head/kernel").values[0]; };
  EXPECT_NEAR(weight("cv/all") * record("cv/all")["temperature"].number(), weight("raw"), 1e-6);
}

TEST_F(Validating, AChainOfModelsValidatesOnlyOnWhatNoneHasLearnt) {
  train("first", {"--set", "train.validation.share=0.35", "-o", "first.delta"});
  train("second", {"--init", "first.delta", "--seed", "5"});
  EXPECT_FALSE(ids("second").empty());
  EXPECT_TRUE(std::ranges::includes(ids("first"), ids("second")));
  train("second", {"--resume", "--epochs", "2"});

  write_fields(30);
  train("third", {"--init", "second", "--folds", "2"});
  std::set<std::string> unseen = ids("second");
  unseen.insert({"25", "26", "27", "28", "29", "30"});
  EXPECT_EQ(ids("third", "fold > 0"), unseen);
  EXPECT_EQ(pixels("third/fold-1", 0) + pixels("third/fold-1", 1), 3000);
}

TEST_F(Validating, APretrainedLayerBringsItsGroundAlong) {
  train("first", {"--set", "train.validation.share=0.35"});
  folder.write("reuse.yaml", R"(
dataset: {images: image.tif, labels: {files: fields.gpkg, field: class}}
io: {tile_size: 32}
train:
  epochs: 1
  steps: 2
  network:
    layers:
      - Input: {shape: [~, ~, num_bands]}
      - Pretrained: {filename: first/model.delta, encoding_layer: -2}
      - Conv2D: {filters: num_classes, kernel_size: 1, activation: softmax})");
  succeeds({"train", "reuse.yaml", "--output-dir", "second", "--seed", "5", "--folds", "2"});
  EXPECT_EQ(ids("second", "fold > 0"), ids("first"));
}

TEST_F(Validating, ATestOnTrainedGroundSaysSo) {
  train("run");
  const auto test = [&](const char* labels) {
    return succeeds({"test", "run", "--image", "image.tif", "--label", labels, "--label-field", "class", "--json"});
  };
  const Outcome seen = test("fields.gpkg");
  EXPECT_TRUE(mentions(seen.err, {"of the 2,400 test pixels", "flatter"}));
  EXPECT_EQ(config::parse_json(seen.out)["trained_pixels"].integer(), pixels("run", 0));
  write_fields(6, 30, "other.gpkg");
  const Outcome unseen = test("other.gpkg");
  EXPECT_FALSE(mentions(unseen.err, {"flatter"}));
  EXPECT_EQ(config::to_json(config::parse_json(unseen.out)["trained_pixels"]), config::to_json(0));
}

TEST_F(Validating, FoldsGiveNoScoresOfAClassInOnePlace) {
  RasterRecipe mask = image_at(0, 0, 192, 192);
  mask.bands = 1;
  mask.value = [](int row, int column, int) { return row / 20 == 6 && column / 20 == 6 ? 2 : row % 2; };
  write_raster(folder / "mask.tif", mask);
  const Words folds = {"train",
                       "--image",
                       "image.tif",
                       "--label",
                       "mask.tif",
                       "--folds",
                       "3",
                       "--epochs",
                       "1",
                       "--steps",
                       "1",
                       "--batch-size",
                       "1",
                       "--set",
                       "train.network.params={stride: 1, depth: 1, width: 4, max_width: 4}",
                       "--output-dir",
                       "cv"};
  EXPECT_TRUE(mentions(succeeds(folds).out, {"mean IoU -", "in too few places, so they cannot tell"}));
  config::Value report = config::parse_json(succeeds(folds + Words{"--resume", "--json"}).out);
  EXPECT_TRUE(report["mean"]["mean_iou"].is_null());
  EXPECT_TRUE(report["together"]["mean_iou"].is_null());
  EXPECT_EQ(report["together"]["scarce_classes"].items().size(), 1);
  for (const std::string fold : {"1", "2", "3"})
    EXPECT_TRUE(record("cv/fold-" + fold)["validation"]["figures"]["val_mean_iou"].is_null());
}

TEST_F(Validating, ASavedLengthThatEndsATimedRunIsNamed) {
  train("run");
  EXPECT_TRUE(mentions(succeeds({"train", "run/config.yaml", "--output-dir", "again", "--time-limit", "1h"}).err,
                       {"ends after 4 steps, even if time is left", "[train.epochs]"}));
}

TEST_F(Validating, AModelOfAllLabelsLeavesNothingToValidateOn) {
  train("first", {"--set", "train.validation.from_training=false"});
  EXPECT_TRUE(mentions(train("second", {"--init", "first"}).err, {"not validated", "label other ground"}));
  EXPECT_TRUE(record("second")["validation"].is_null());
  EXPECT_TRUE(refuses(training("cv", {"--init", "first", "--folds", "2"}), 1, {"leave --init out"}));

  write_fields(6, 30);
  const Words named = {"--init", "first", "--set", "train.validation={images: image.tif, labels: named.gpkg}"};
  write_fields(4, 0, "named.gpkg");
  EXPECT_TRUE(refuses(training("third", named), 1, {"all of the validation images", "name other images"}));
  write_fields(8, 20, "named.gpkg");
  train("third", named);
  EXPECT_EQ(pixels("third", 1), 400);
}

TEST_F(Validating, ARunThatIsResumedWithAnotherSeedKeepsOffWhatItHasLearnt) {
  train("run", {"--set", "train.validation.share=0.35"});
  const std::set<std::string> unseen = ids("run");
  train("run", {"--resume", "--epochs", "2", "--seed", "9", "--allow-changes"});
  EXPECT_FALSE(ids("run").empty());
  EXPECT_TRUE(std::ranges::includes(unseen, ids("run")));
  train("run", {"--resume", "--epochs", "3"});
}

TEST_F(Validating, ARunOfFormatOneKeepsItsSplitAndIsRetraced) {
  train("old", {"--set", "train.validation={method: shuffled, share: 0.2}"});
  // As the release that wrote format 1 listed them.
  const std::string table = contents_of(folder / "old/split.csv");
  EXPECT_TRUE(mentions(table, {"image.tif,4,34,40,40,300,", "image.tif,64,34,10,10,100,"}));
  forget_records("old");
  succeeds({"train", "old/config.yaml", "--output-dir", "again"});
  EXPECT_EQ(replace_all(contents_of(folder / "again/split.csv"), (folder / "").string(), ""), table);

  train("tuned", {"--init", "old", "--folds", "2"});
  EXPECT_EQ(pixels("tuned/fold-1", 1) + pixels("tuned/fold-2", 1), 400);
  std::filesystem::copy_file(folder / "old/model.delta", folder / "alone.delta");
  EXPECT_TRUE(mentions(train("blind", {"--init", "alone.delta"}).err, {"Not all the ground", "too good"}));

  train("old", {"--resume", "--epochs", "2"});
  EXPECT_EQ(replace_all(contents_of(folder / "old/split.csv"), (folder / "").string(), ""), table);
}

TEST_F(Validating, FoldsOfFormatOneGoOnAsTheyWereDealt) {
  train("cv", {"--folds", "2", "--set", "train.validation.method=shuffled"});
  const std::string table = contents_of(folder / "cv/fold-2/split.csv");
  forget_records("cv/fold-1");
  std::filesystem::remove_all(folder / "cv/fold-2");
  EXPECT_TRUE(mentions(train("cv", {"--folds", "2", "--resume"}).out, {"may not be scored", "start anew"}));
  EXPECT_EQ(contents_of(folder / "cv/fold-2/split.csv"), table);
}

TEST(PooledEvidence, AFoldOfFormatOneLeavesTheOthersToTellWhatIsScarce) {
  const ml::Evidence counted{"block", 1, {{90, 90, 90, 8, 8, 8}}, 0, {0.9, 0.1}, true};
  const ml::Evidence all = ml::pool_evidence({{}, counted});
  EXPECT_TRUE(all.groups.empty());
  EXPECT_EQ(ml::scarce_classes(ml::compute_scores(counted.groups[0]), all), std::vector{1});
}

TEST_F(Validating, SquaresAreWrittenWhereTheyLie) {
  train("run", {"--set", "dataset.labels.background=soil"});
  const auto sum_of = [&](const std::string& sql) { return std::stod(query(folder / "run/split.gpkg", sql).at(0)); };
  EXPECT_EQ(sum_of("SELECT SUM((ST_MaxX(geom) - ST_MinX(geom)) * (ST_MaxY(geom) - ST_MinY(geom))) FROM squares"),
            1920 * 1920);
  EXPECT_NEAR(sum_of("SELECT SUM(rows * columns) FROM squares WHERE use = 'validation'"), pixels("run", 1), 200);
  EXPECT_EQ(sum_of("SELECT SUM(scored_pixels) FROM squares"), pixels("run", 1));
  EXPECT_EQ(sum_of("SELECT MAX(ABS(ST_MinX(geom) - 500000 - 10 * \"column\")) FROM squares"), 0);
}

TEST_F(Validating, FoldsScoreAllOfChiapas) {
  const char* data = std::getenv("DELTA_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "DELTA_TEST_DATA is not set";
  const std::string place = std::string(data) + "/data/chiapas/";
  config::Value report = config::parse_json(
      succeeds({"train", "--image", place + "LE70220491999322EDC01_stack.gtif", "--label", place + "training_data.shp",
                "--label-field", "id", "--folds", "5", "--epochs", "1", "--steps", "1", "--batch-size", "1", "--json"})
          .out);
  EXPECT_EQ(report["together"]["classes"].items().at(4).at("pixels").integer(), 68);
  EXPECT_EQ(report["together"]["pixels"].integer(), 718);
}

}  // namespace
}  // namespace delta::testing
