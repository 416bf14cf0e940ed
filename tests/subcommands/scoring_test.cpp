// What `delta test` and `delta train` say that their scores rest on, and --threshold.
#include <fmt/core.h>

#include "config/json.h"
#include "tests/subcommands/mapping_workspace.h"

namespace delta::testing {
namespace {

using config::Value;

double ramp_at(int column) { return 1.1 + 0.16 * column; }
double water_probability(int column) { return 1 / (1 + std::exp(5 - ramp_at(column))); }

// Water's probability rises along the 50 columns. It reaches 0.2 in column 16, 0.5 in 25 and 0.8 in 34.
RasterRecipe ramp_scene() {
  RasterRecipe scene = lake_scene();
  scene.value = [](int, int column, int) { return ramp_at(column); };
  return scene;
}

// The same probabilities of water, from one output.
ml::Model sigmoid_model() {
  ml::Model model = threshold_model();
  model.network = ml::read_layers(config::parse_yaml(
      "[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 1, kernel_size: 1, name: head, activation: sigmoid}]"));
  model.weights = {{"head/kernel", {{1, 1, 1, 1}, {2}}}, {"head/bias", {{1}, {0}}}};
  model.classes.pop_back();
  model.output.targets = {{0}, {1}};
  return model;
}

// And from a sigmoid for each class but the background.
ml::Model multilabel_model() {
  ml::Model model = threshold_model();
  model.network = ml::read_layers(config::parse_yaml(
      "[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 2, kernel_size: 1, name: head, activation: sigmoid}]"));
  model.weights = {{"head/kernel", {{1, 1, 1, 2}, {2, 0}}}, {"head/bias", {{2}, {0, -100}}}};
  model.output.targets = {{0, 0}, {1, 0}, {0, 1}};
  return model;
}

class Scoring : public MappingWorkspace {
 protected:
  // A ramp whose labels are water from this column on.
  void write_truth(const std::string& name, int first_of_water, double east = 0) const {
    RasterRecipe scene = ramp_scene();
    scene.transform.value()[0] += east;
    write_raster(folder / "images" / name, scene);
    scene.type = GDT_Byte;
    scene.value = [=](int, int column, int) { return column >= first_of_water ? kWater : kLand; };
    write_raster(folder / "labels" / name, scene);
  }

  static Words test_command() { return {"test", "m.delta", "--image", "images", "--label", "labels"}; }
  Value tested(const Words& more = {}) const {
    return config::parse_json(succeeds(test_command() + Words{"--json"} + more).out);
  }
};

TEST_F(Scoring, AThresholdMovesTheBorderAndConfidenceFollowsTheClassThatIsGiven) {
  double confidence = 0;
  for (int column = 16; column < 50; ++column) confidence += water_probability(column) / 34;
  for (const ml::Model& model : {threshold_model(), sigmoid_model(), multilabel_model()}) {
    save_model(model, folder / "m.delta");
    for (const Words& flags : {Words{"--threshold", "=lac gelé=0.2"},
                               {"--threshold", "10=0.8", "--tta", "--with", "m.delta", "--tile-size", "16"}}) {
      map_all(ramp_scene(), flags);
      EXPECT_EQ(csv_column("pixels").at(1), "1360");
      const std::vector<MapPolygon> patches = polygons();
      ASSERT_EQ(patches.size(), 2);
      EXPECT_NEAR(patches[patches[0].value == kWater ? 0 : 1].confidence.value(), confidence, 1e-3);
    }
    map_all(ramp_scene(), {"--set", "evaluate.threshold={80: 0.8}"});
    EXPECT_EQ(csv_column("pixels").at(1), "640");
  }
}

TEST_F(Scoring, AMapIsUpToDateOnlyForItsOwnThreshold) {
  write_raster(folder / "scene.tif", ramp_scene());
  const auto status = [&](const Words& more) {
    const Words classify = {"classify", "m.delta", "scene.tif", "-o", "map.tif", "--skip-existing", "--json"};
    return config::parse_json(succeeds(classify + more).out).at("images").items().at(0).at("status").text();
  };
  EXPECT_EQ(status({}), "mapped");
  EXPECT_EQ(status({"--threshold", "80=0.2"}), "mapped");
  EXPECT_EQ(status({"--threshold", "=lac gelé=0.20"}), "up_to_date");
  EXPECT_EQ(status({"--threshold", "80=0.3"}), "mapped");
}

TEST_F(Scoring, ThresholdsThatMeanNothingAreRefused) {
  write_raster(folder / "scene.tif", ramp_scene());
  const Words classify = {"classify", "m.delta", "scene.tif", "--threshold"};
  EXPECT_TRUE(refuses(classify + Words{"0.3"}, 2, {"CLASS=P"}));
  EXPECT_TRUE(refuses(classify + Words{"80=30"}, 2, {"30"}));
  EXPECT_TRUE(refuses(classify + Words{"008=0.3"}, 1, {"no class '008'", "007"}));
  EXPECT_TRUE(refuses(classify + Words{"80=0.3", "--threshold", "80=0.4"}, 1, {"two thresholds"}));
  EXPECT_TRUE(
      refuses(classify + Words{"80=0.3", "--threshold", "10=0.3", "--threshold", "90=0.3"}, 1, {"every class"}));
  EXPECT_TRUE(refuses(classify + Words{"80=0.3", "--outdir", "out"}, 2, {"NASA DELTA", "-o"}));
}

TEST_F(Scoring, TestShowsTheBestThresholdAndTakesOneOnlyFromTheCommandLine) {
  write_truth("a.tif", 16);
  folder.write("evaluate.yaml", "evaluate: {threshold: 80=0.2, with: absent.delta}");
  for (const ml::Model& model : {threshold_model(), sigmoid_model()}) {
    save_model(model, folder / "m.delta");
    const Value plain = tested({"evaluate.yaml"});
    EXPECT_DOUBLE_EQ(plain.at("accuracy").number(), 41.0 / 50);
    const Value& best = plain.at("classes").items().at(1).at("best_threshold");
    EXPECT_EQ(best.at("threshold").number(), 0.2);
    EXPECT_EQ(best.at("iou").number(), 1);
    EXPECT_EQ(tested({"--threshold", "80=0.2"}).at("accuracy").number(), 1);
  }
}

TEST_F(Scoring, TestListsTheImagesWorstFirstAndGivesNoMeanWithoutAClass) {
  write_truth("a.tif", 24);
  write_truth("b.tif", 50, 1e4);
  write_truth("c.tif", 15, 2e4);
  const Value scores = tested();
  const std::vector<Value>& images = scores.at("images").items();
  ASSERT_EQ(images.size(), 3);
  for (const auto& [place, name, accuracy] : {std::tuple(0, "b.tif", 0.5), {1, "c.tif", 0.8}, {2, "a.tif", 0.98}}) {
    EXPECT_TRUE(images[place].at("image").text().ends_with(name));
    EXPECT_DOUBLE_EQ(images[place].at("accuracy").number(), accuracy);
  }
  EXPECT_TRUE(scores.at("mean_iou").is_null());
  EXPECT_EQ(scores.at("scarce_classes"), Value::list({"007"}));
  EXPECT_EQ(scores.at("unit").text(), "block");
  EXPECT_EQ(scores, tested({"--threads", "3"}));
  EXPECT_TRUE(mentions(succeeds(test_command()).out, {"mean IoU -", "hold no '007'", "worst first", "95% intervals"}));
}

TEST_F(Scoring, PolygonsAreTheUnitsAndCountOnceOverAllDates) {
  save_model(sigmoid_model(), folder / "m.delta");
  write_raster(folder / "images/a.tif", ramp_scene());
  write_raster(folder / "images/b.tif", ramp_scene());
  std::string table = "WKT,class\n";
  for (const int column : {0, 6, 12, 30, 36, 42}) {
    const auto x = [&](int right) { return kUtmGrid[0] + kUtmGrid[1] * (column + right); };
    table += fmt::format("\"POLYGON (({0} {2}, {1} {2}, {1} {3}, {0} {3}, {0} {2}))\",{4}\n", x(0), x(4), kUtmGrid[3],
                         kUtmGrid[3] + 5 * kUtmGrid[5], column < 25 ? kLand : kWater);
  }
  folder.write("truth.csv", table);
  const Value scores = config::parse_json(succeeds({"test", "m.delta", "--image", "images", "--label", "truth.csv",
                                                    "--label-field", "class", "--label-crs", "EPSG:32633", "--json"})
                                              .out);
  EXPECT_EQ(scores.at("pixels").integer(), 240);
  EXPECT_EQ(scores.at("unit").text(), "polygon");
  EXPECT_EQ(scores.at("units").integer(), 6);
  EXPECT_EQ(scores.at("classes").items().at(1).at("units").integer(), 3);
  // Wilson's interval for six of six.
  EXPECT_NEAR(scores.at("accuracy_interval").items().at(0).number(), 0.6097, 1e-4);
}

TEST_F(Scoring, AClassThatTrainingLackedIsNotMissed) {
  ml::Model model = threshold_model();
  model.output.class_shares = {0.6, 0.4, 0};
  save_model(model, folder / "m.delta");
  write_truth("a.tif", 20);
  EXPECT_DOUBLE_EQ(tested().at("mean_iou").number(), (20.0 / 25 + 25.0 / 30) / 2);
}

class ScarceValidation : public Workspace {};

TEST_F(ScarceValidation, GivesNoMeanIsNotCalibratedOnAndDoesNotChooseTheWeights) {
  write_raster(folder / "other/label.tif", {.rows = 47, .columns = 29, .value = [](int row, int column, int) {
                                              return row + column < 2 ? 80 : 10;
                                            }});
  const Outcome outcome = succeeds(small_run({"--output-dir", "run", "--epochs", "3", "--steps", "10", "--set",
                                              "train={keep: best, validation: {every_steps: 10}}"}));
  EXPECT_TRUE(mentions(outcome.out, {"(not of all classes), mean IoU -", "only 3 pixels of"}));
  EXPECT_TRUE(
      mentions(outcome.err, {"on labels that hold only 3 pixels", "not calibrated, as the validation data hold"}));
  EXPECT_TRUE(metrics("run", "val_mean_iou").empty());
  EXPECT_EQ(metrics("run", "val_partial_mean_iou").size(), 3);
  EXPECT_TRUE(mentions(contents_of(folder / "run/report.html"), {"Mean IoU</span><b>unknown"}));
  const Value validation = config::parse_json(succeeds({"info", "run", "--json"}).out).at("validation");
  EXPECT_EQ(validation.at("step").integer(), 30);
  EXPECT_TRUE(validation.at("mean_iou").is_null());
  EXPECT_TRUE(validation.at("figures").at("mean_iou").is_null());
  EXPECT_EQ(validation.at("accuracy_interval").items().size(), 2);
}

}  // namespace
}  // namespace delta::testing
