// delta validate, through the real program.
#include "config/json.h"
#include "tests/subcommands/workspace.h"
#include "tests/support/vectors.h"

namespace delta {
namespace {

using config::Value;
using testing::mentions;
using testing::Outcome;

class Validate : public testing::Workspace {
 protected:
  void SetUp() override {}

  // With labels of 1 on its upper half and 2 on its lower.
  void write_scene(const std::string& name, testing::RasterRecipe image) const {
    testing::write_raster(folder / "images" / name, image);
    image.nodata.reset();
    image.value = [rows = image.rows](int row, int, int) { return row < rows / 2 ? 1 : 2; };
    testing::write_raster(folder / "labels" / name, image);
  }
};

TEST_F(Validate, SaysWhatEachSceneAndEachSetHolds) {
  testing::RasterRecipe first = testing::image_at(0, 0, 10, 20);
  first.nodata = 0;
  first.value = [](int row, int column, int) { return row == 0 ? 0 : 10 + column; };
  write_scene("a.tif", first);
  write_scene("b.tif", {.rows = 4, .columns = 5, .value = [](int row, int, int) { return 50 + row; }});
  const testing::Words command = {"validate", "--image", "images", "--label", "labels"};
  EXPECT_TRUE(mentions(succeeds(command).out,
                       {"a.tif: 20 columns x 10 rows, 90.00% valid", "EPSG:32633, pixels of 10 m, uint8, nodata 0",
                        "no georeferencing, uint8, no nodata value", "2 images with 200 labelled pixels",
                        "EPSG:32633 (1), no georeferencing (1)", "Validation successful."}));
  Value training = config::parse_json(
      succeeds({"validate", "--image", "images", "--label", "labels", "--json"}).out)["sets"]["training"];
  EXPECT_EQ(training["valid_pixels"], Value(200));
  EXPECT_EQ(training["classes"].items().at(0)["pixels"], Value(90));
  EXPECT_EQ(training["bands"].items().at(0)["maximum"].number(), 53);
  EXPECT_EQ(training["scenes"].items().at(0)["bands"].items().at(0)["mean"].number(), 19.5);
}

TEST_F(Validate, ListsEveryFaultAndReportsOnTheRest) {
  for (const char* name : {"good.tif", "stray.tif", "sized.tif", "broken.tif", "cut.tif", "other.tif", "wide.tif"}) {
    write_scene(name, {.value = [](int row, int, int) { return row; }});
  }
  testing::write_raster(folder / "labels/stray.tif", {.value = [](int row, int, int) { return row == 0 ? 7 : 1; }});
  testing::write_raster(folder / "labels/other.tif", {.value = [](int, int, int) { return 9; }});
  testing::write_raster(folder / "labels/sized.tif", {.columns = 9});
  testing::write_raster(folder / "images/wide.tif", {.bands = 2});
  folder.write("images/broken.tif", "no raster");
  folder.write("labels/cut.tif", "II*");
  const Outcome outcome = testing::run_delta(folder.path(), {"validate", "--image", "images", "--label", "labels",
                                                             "--set", "dataset.classes=[1, 2]", "--json"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(
      mentions(outcome.err, {"6 faults", "broken.tif", "labels/cut.tif", "wide.tif' has 2 bands", "size_mismatch",
                             "stray.tif' hold 7 (8 pixels),", "other.tif' hold 9 (64 pixels),"}));
  Value report = config::parse_json(outcome.out);
  EXPECT_EQ(report["findings"].items().size(), 6u);
  for (Value& finding : report["findings"].items()) EXPECT_FALSE(finding["hint"].text().empty());
  EXPECT_TRUE(mentions(config::to_json(report["sets"]), {"good.tif"}));
}

TEST_F(Validate, MeasuresTheGroundThatSetsShareAndTrainingWarnsOfIt) {
  write_scene("train/a.tif", testing::image_at(0, 0, 40, 40));
  write_scene("beside/a.tif", testing::image_at(0, 40, 40, 40));
  // On another date, with pixels of 20 m: 5 x 10 of them lie on the training image.
  testing::RasterRecipe coarse = testing::image_at(30, -20, 20, 20);
  coarse.transform.value()[1] = 20;
  coarse.transform.value()[5] = -20;
  write_scene("over/a.tif", coarse);
  folder.write("sets.yaml", R"(
dataset: {images: images/train, labels: labels/train}
train: {validation: {images: images/beside, labels: labels/beside}, total_steps: 1, network: {params: {width: 2}}}
test: {images: {files: images/over, pixel_size: file}, labels: labels/over}
)");
  EXPECT_TRUE(mentions(succeeds({"validate", "sets.yaml"}).out,
                       {"The validation data shares no ground with the training data",
                        "images/over/a.tif: 50 pixels, first with images/train/a.tif"}));
  const std::string warnings = succeeds({"train", "sets.yaml"}).err;
  EXPECT_TRUE(mentions(warnings, {"12.5% of the test pixels", "both training and test data"}));
  EXPECT_EQ(warnings.find("both training and validation"), std::string::npos);
}

}  // namespace
}  // namespace delta
