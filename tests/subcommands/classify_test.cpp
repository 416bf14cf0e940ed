// delta classify and delta test, through the real program.
#include "config/json.h"
#include "tests/subcommands/workspace.h"

namespace delta {
namespace {

using testing::contents_of;
using testing::mentions;
using testing::read_band;
using testing::Words;

class Classify : public testing::Workspace {
 protected:
  void SetUp() override {
    Workspace::SetUp();
    succeeds(small_run({"--steps", "30", "--epochs", "1", "--output-dir", "run", "-o", "m.delta"}));
  }
};

TEST_F(Classify, GeoreferencingThatCannotBeTrueGivesAWarningAndNoAreas) {
  using Transform = std::array<double, 6>;
  const auto classify = [&](const Transform& transform, const char* crs) {
    testing::write_raster(folder / "odd.tif", {.bands = 2, .transform = transform, .crs = crs});
    return succeeds({"classify", "m.delta", "odd.tif", "-o", "map.tif", "--polygons", "map.gpkg", "--overwrite"});
  };
  for (const auto& [transform, crs, fault] : {std::tuple(testing::kUtmGrid, "EPSG:4326", "nowhere on Earth"),
                                              {Transform{1e15, 10, 0, 0, 0, -10}, "EPSG:32633", "nowhere on Earth"},
                                              {Transform{5e5, 10, 10, 4e6, 10, 10}, "EPSG:32633", "no area"},
                                              {Transform{NAN, 10, 0, 4e6, 0, -10}, "EPSG:32633", "no area"}}) {
    const testing::Outcome outcome = classify(transform, crs);
    EXPECT_TRUE(testing::mentions(outcome.err, {"odd.tif", fault}));
    EXPECT_EQ(outcome.out.find("area,"), std::string::npos) << outcome.out;
  }
  testing::write_raster(folder / "odder.tif", {.bands = 2, .transform = testing::kUtmGrid, .crs = "EPSG:4326"});
  EXPECT_TRUE(testing::mentions(succeeds({"classify", "m.delta", "odd.tif", "odder.tif", "-o", "both"}).err,
                                {"no area", "nowhere on Earth"}));
  classify(testing::kUtmGrid, "EPSG:4326");
  EXPECT_TRUE(
      refuses({"classify", "m.delta", "odd.tif", "-o", "new.tif", "--polygons", "p.geojson"}, 1, {"longitude"}));
  EXPECT_TRUE(testing::mentions(classify({0, 0.01, 0, 90.005, 0, -0.01}, "EPSG:4326").out, {"area,"}));
}

TEST_F(Classify, WritesTheMapThatTestScores) {
  EXPECT_TRUE(succeeds({"classify", "m.delta", "other/image.tif", "-o", "map.tif", "--probabilities", "p.tif"})
                  .out.starts_with("map.tif\np.tif\n\n"));
  const std::vector<double> map = read_band(folder / "map.tif");
  const std::vector<double> truth = read_band(folder / "other/label.tif");
  const std::vector<double> rough = read_band(folder / "p.tif", 2);
  double right = 0;
  for (size_t pixel = 0; pixel < truth.size(); ++pixel) {
    ASSERT_EQ(map.at(pixel), rough.at(pixel) > 0.5 ? 80 : 10);
    right += map[pixel] == truth[pixel] ? 1 : 0;
  }
  config::Value scores = config::parse_json(
      succeeds({"test", "m.delta", "--image", "other/image.tif", "--label", "other/label.tif", "--json"}).out);
  EXPECT_EQ(scores["pixels"].integer(), 47 * 29);
  EXPECT_NEAR(scores["accuracy"].number(), right / (47 * 29), 1e-9);
}

TEST_F(Classify, NamesItsOutputsAndReplacesThemOnlyWhenTold) {
  EXPECT_TRUE(succeeds({"classify", "m.delta", "other/image.tif"}).out.starts_with("image_m.tif\n\n"));
  EXPECT_TRUE(refuses({"classify", "m.delta", "other/image.tif"}, 1, {"image_m.tif", "--overwrite"}));
  const std::vector<double> whole = read_band(folder / "image_m.tif");
  succeeds({"classify", "m.delta", "other/image.tif", "--overwrite", "--tile-size", "8"});
  EXPECT_EQ(read_band(folder / "image_m.tif"), whole);
  EXPECT_TRUE(succeeds({"classify", "run", "images", "-o", "maps"}).out.starts_with("maps/a.tif\nmaps/b.tif\n\n"));
}

TEST_F(Classify, HeedsAFilesOwnNodataValueBesideTheModelsAndTakesTheOverride) {
  succeeds(small_run({"--epochs", "1", "--set", "dataset.images.nodata_value=0", "--output-dir", "zero"}));
  testing::write_raster(
      folder / "tagged.tif",
      {.bands = 2, .type = GDT_UInt16, .value = [](int row, int, int) { return 2000 + row; }, .nodata = 2000});
  EXPECT_TRUE(mentions(succeeds({"classify", "zero", "tagged.tif"}).err, {"56 valid"}));
  EXPECT_TRUE(mentions(
      succeeds({"classify", "zero", "tagged.tif", "--overwrite", "--set", "dataset.images.nodata_value=none"}).err,
      {"64 valid"}));
}

TEST_F(Classify, RefusesBadInputAndLeavesNothing) {
  const std::string model = contents_of(folder / "m.delta");
  folder.write("cut.delta", model.substr(0, model.size() - 100));
  folder.write("broken.tif", "not a raster");
  testing::write_raster(folder / "three.tif", {.bands = 3, .value = [](int row, int, int) { return row; }});
  EXPECT_TRUE(refuses({"classify", "cut.delta", "images", "-o", "maps"}, 1, {"cut.delta", "truncated"}));
  EXPECT_TRUE(refuses({"classify", "absent.delta", "images", "-o", "maps"}, 1, {"absent.delta"}));
  EXPECT_TRUE(refuses({"classify", "m.delta", "absent.tif", "-o", "maps"}, 1, {"absent.tif"}));
  EXPECT_TRUE(refuses({"classify", "m.delta", "broken.tif", "-o", "maps"}, 1, {"broken.tif"}));
  EXPECT_TRUE(refuses({"classify", "m.delta", "three.tif", "-o", "maps"}, 1, {"three.tif", "3 bands"}));
  std::filesystem::resize_file(folder / "images/b.tif", std::filesystem::file_size(folder / "images/b.tif") - 9);
  EXPECT_TRUE(refuses({"classify", "m.delta", "images/b.tif", "-o", "maps"}, 1, {"b.tif", "truncated"}));
  folder.write("stack.vrt",
               "<VRTDataset rasterXSize='45' rasterYSize='52'><VRTRasterBand band='1'><SimpleSource>"
               "<SourceFilename>images/a.tif</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>");
  EXPECT_TRUE(refuses({"classify", "m.delta", "stack.vrt", "-o", "images/a.tif", "--overwrite"}, 1, {"is an input"}));
  EXPECT_TRUE(refuses({"classify", "m.delta"}, 1, {"No images specified."}));
  EXPECT_TRUE(refuses({"test", "m.delta", "--image", "images/a.tif", "--label", "labels/b.tif"}, 1,
                      {"b.tif", "size_mismatch"}));
}

}  // namespace
}  // namespace delta
