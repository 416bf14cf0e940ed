// `delta review` on labels with planted faults, and what `train` says of objects that were left undrawn.
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "tests/subcommands/workspace.h"
#include "tests/support/styles.h"
#include "tests/support/vectors.h"

namespace delta::testing {
namespace {

using nlohmann::json;

constexpr const char* kSmallUNet = R"(
io: {tile_size: 32}
train: {batch_size: 4, total_steps: 150, network: {params: {stride: 1, depth: 1, width: 8, max_width: 16}}}
review: {steps: 100, folds: 3}
)";

// From -1 to 1, and the same everywhere.
double noise(int first, int second, int third = 0) {
  std::minstd_rand random(1 + 7919U * first + 104'729U * second + 1'299'709U * third);
  random.discard(2);
  const uint64_t mixed = random() * uint64_t{0x9e3779b97f4a7c15};
  return static_cast<double>((mixed ^ mixed >> 31) * 0xbf58476d1ce4e5b9 >> 44) / (1 << 19) - 1;
}

// A scene of square cells, each of which holds one field or one roof.
class Review : public Workspace {
 protected:
  static constexpr int kCell = 16;
  static constexpr int kAcross = 16;
  static constexpr int kCells = kAcross * kAcross;
  static constexpr std::array kCrops = {"maize", "rice", "wheat", "soy"};

  void SetUp() override { folder.write("small.yaml", kSmallUNet); }

  static int cell_at(int row, int column) { return row / kCell * kAcross + column / kCell; }
  static int crop_of(int cell) { return static_cast<int>(2 * (noise(cell, 0) + 1)); }
  static std::string middle_of(int cell, int side) {
    const int rim = (kCell - side) / 2;
    const int top = cell / kAcross * kCell + rim;
    return rectangle(top, cell % kAcross * kCell + rim, side, side);
  }

  void write_scene(const std::string& name, int bands, std::function<double(int, int, int)> value) const {
    RasterRecipe recipe = image_at(0, 0, kAcross * kCell, kAcross * kCell);
    recipe.bands = bands;
    recipe.value = std::move(value);
    write_raster(folder / name, recipe);
  }

  // Each crop is brighter in one band. Fields differ by so much that some look like another crop.
  void write_crops() const {
    write_scene("scene.tif", 4, [](int row, int column, int band) {
      const int cell = cell_at(row, column);
      return 100 + (crop_of(cell) == band ? 30 : 0) + 20 * noise(cell, band, 9) + 15 * noise(row, column, band);
    });
  }

  // Gives the ids of the fields that have the wrong class.
  std::set<int> write_fields(int wrong_every) const {
    std::vector<FeatureRecipe> fields;
    std::set<int> wrong;
    for (int cell = 0; cell < kCells; ++cell) {
      const bool is_wrong = cell % wrong_every == 7;
      if (is_wrong) wrong.insert(cell + 1);
      fields.push_back({middle_of(cell, 6), kCrops[(crop_of(cell) + (is_wrong ? 1 + cell % 3 : 0)) % 4]});
    }
    write_vectors(folder / "fields.gpkg", fields);
    return wrong;
  }

  static bool has_roof(int cell) { return noise(cell, 1) > 0; }
  static bool is_drawn(int cell) { return noise(cell, 2) < -1.0 / 3; }
  void write_roofs() const {
    write_scene("scene.tif", 3, [](int row, int column, int band) {
      const bool is_roof = has_roof(cell_at(row, column)) && (row + 12) % kCell < 8 && (column + 12) % kCell < 8;
      return (is_roof ? 150 : 80) + 25 * noise(row, column, band);
    });
    std::vector<FeatureRecipe> all;
    std::vector<FeatureRecipe> third;
    for (int cell = 0; cell < kCells; ++cell) {
      if (has_roof(cell)) all.push_back({middle_of(cell, 8)});
      if (has_roof(cell) && is_drawn(cell)) third.push_back(all.back());
    }
    write_vectors(folder / "all.gpkg", all);
    write_vectors(folder / "third.gpkg", third);
  }

  json review(Words words) const {
    words.insert(words.begin(), {"review", "--json", "--layers", "suspect_labels", "-o", "review.gpkg", "--overwrite"});
    return json::parse(succeeds(words).out);
  }

  // Of the layer's rows, in their order.
  Texts column(const std::string& expression) const {
    return query(folder / "review.gpkg", "SELECT " + expression + " FROM suspect_labels ORDER BY fid");
  }
  // The cell under the middle of each suspect.
  std::vector<int> cells() const {
    const Texts east = column("(ST_MinX(geom) + ST_MaxX(geom)) / 2");
    const Texts north = column("(ST_MinY(geom) + ST_MaxY(geom)) / 2");
    std::vector<int> found;
    for (size_t index = 0; index < east.size(); ++index) {
      found.push_back(cell_at(static_cast<int>(kUtmGrid[3] - std::stod(north[index])) / 10,
                              static_cast<int>(std::stod(east[index]) - kUtmGrid[0]) / 10));
    }
    return found;
  }

  const Words fields_ = {"small.yaml", "--image", "scene.tif", "--label", "fields.gpkg", "--label-field", "class"};
};

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TEST_F(Review, FourFifthsOfFlippedFeaturesAreInTheFirstTenth) {
  write_crops();
  const std::set<int> wrong = write_fields(20);
  const json report = review(fields_);
  EXPECT_EQ(report["judged_features"], kCells);
  const Texts ids = column("feature_id");
  const Texts suggested = column("suggested");
  const std::vector<int> places = cells();
  ASSERT_EQ(ids.size(), report["suspect_labels"].size());
  size_t found = 0;
  size_t corrected = 0;
  for (size_t rank = 0; rank < std::min<size_t>(ids.size(), kCells / 10); ++rank) {
    const int id = std::stoi(ids[rank]);
    EXPECT_EQ(places[rank], id - 1);
    found += wrong.count(id);
    corrected += wrong.contains(id) && suggested[rank] == kCrops[crop_of(id - 1)] ? 1 : 0;
  }
  EXPECT_GE(5 * found, 4 * wrong.size());
  EXPECT_GE(5 * corrected, 4 * found);
  EXPECT_LT(ids.size(), kCells / 5);
  EXPECT_EQ(attributes_in(default_style(folder / "review.gpkg", "suspect_labels"), "category", "value"),
            (Texts{"feature", "patch", "undrawn"}));
}

TEST_F(Review, TwoFlippedPolygonsOfChiapasAreAmongTheFirstFive) {
  if (real_data().empty()) GTEST_SKIP() << "set DELTA_TEST_DATA to run the tests on real data";
  std::filesystem::create_directory_symlink(real_data() / "chiapas", folder / "chiapas");
  folder.write("data.yaml", R"(
dataset:
  images: {files: chiapas/LE70220491999322EDC01_stack.gtif, bands: [1, 2, 3, 4, 5, 6]}
  labels: {files: flipped.shp, field: crop}
)");
  // The largest polygon is forest and one of the smallest is water.
  const Texts shapes = query(folder / "chiapas/training_data.shp", "SELECT OGR_GEOM_WKT FROM training_data");
  Texts classes = query(folder / "chiapas/training_data.shp", "SELECT class FROM training_data");
  classes.at(12) = "water";
  classes.at(2) = "barren";
  std::vector<FeatureRecipe> polygons;
  for (size_t index = 0; index < shapes.size(); ++index) polygons.push_back({shapes[index], classes[index]});
  write_vectors(folder / "flipped.shp", polygons, {"-a_srs", "EPSG:32615"}, "crop");
  review({"data.yaml", "--steps", "80"});
  Texts first = column("feature_id || suggested");
  first.resize(5);
  EXPECT_EQ(std::ranges::count(first, "12forest") + std::ranges::count(first, "2water"), 2);
}

TEST_F(Review, TheWrongPatchOfAMaskComesFirst) {
  const auto is_wet = [](int row, int column) { return (row / 32 + column / 32) % 2 == 0; };
  write_scene("scene.tif", 3, [&](int row, int column, int band) {
    return (is_wet(row, column) ? 60 : 120) + 25 * noise(row, column, band);
  });
  write_scene("mask.tif", 1,
              [&](int row, int column, int) { return is_wet(row, column) && cell_at(row, column) != 34 ? 1 : 2; });
  const json suspects = review({"small.yaml", "--image", "scene.tif", "--label", "mask.tif"})["suspect_labels"];
  ASSERT_EQ(suspects.size(), 1);
  EXPECT_EQ(suspects[0]["kind"], "patch");
  EXPECT_EQ(suspects[0]["class"], "class 2");
  EXPECT_EQ(suspects[0]["suggested"], "class 1");
  EXPECT_NEAR(suspects[0]["pixels"].get<double>(), kCell * kCell, 40);
  EXPECT_EQ(cells(), std::vector{34});
}

TEST_F(Review, AWrongNumberComesFirst) {
  const auto height_of = [](int cell) { return 20 + 10 * noise(cell, 3); };
  write_scene("scene.tif", 1, [&](int row, int column, int) { return 5 * height_of(cell_at(row, column)); });
  std::vector<FeatureRecipe> plots;
  for (int cell = 0; cell < kCells; cell += 3)
    plots.push_back({middle_of(cell, 6), fmt::format("{:.2f}", height_of(cell) + (cell == 30 ? 15 : 0))});
  write_vectors(folder / "fields.gpkg", plots);
  const json first = review(fields_ + Words{"--quantity", "height"})["suspect_labels"].at(0);
  EXPECT_EQ(first["feature_id"], 11);
  EXPECT_NEAR(first["value"].get<double>(), height_of(30) + 15, 0.01);
  EXPECT_NEAR(first["suggested"].get<double>(), height_of(30), 2);
}

TEST_F(Review, TrainNoticesThatOnlyAThirdOfTheObjectsAreDrawn) {
  write_roofs();
  const Words train = {"train", "small.yaml", "--image", "scene.tif", "--label"};
  EXPECT_TRUE(mentions(succeeds(train + Words{"third.gpkg"}).err,
                       {"seem to be undrawn", "--label-aoi", "--label-background ignore"}));
  EXPECT_FALSE(mentions(succeeds(train + Words{"all.gpkg"}).err, {"undrawn"}));
}

TEST_F(Review, ListsTheUndrawnObjects) {
  write_roofs();
  const json report = review({"small.yaml", "--image", "scene.tif", "--label", "third.gpkg"});
  EXPECT_NEAR(report["undrawn_shares"]["third"].get<double>(), 2.0 / 3, 0.15);
  const std::vector<int> places = cells();
  std::set<int> listed;
  for (size_t rank = 0; rank < places.size(); ++rank) {
    if (report["suspect_labels"][rank]["kind"] == "undrawn") listed.insert(places[rank]);
  }
  std::set<int> undrawn;
  for (int cell = 0; cell < kCells; ++cell) {
    if (has_roof(cell) && !is_drawn(cell)) undrawn.insert(cell);
  }
  EXPECT_TRUE(std::ranges::includes(undrawn, listed));
  EXPECT_GE(10 * listed.size(), 8 * undrawn.size());
  EXPECT_EQ(review({"small.yaml", "--image", "scene.tif", "--label", "all.gpkg"})["suspect_labels"], json::array());
}

TEST_F(Review, AModelBringsTheDataOfItsRunAndAnyThreadsGiveTheSameFile) {
  write_crops();
  write_fields(20);
  succeeds(Words{"train", "--set", "train.total_steps=2", "-o", "model.delta"} + fields_);
  review(fields_ + Words{"--steps", "10", "--threads", "1"});
  const std::string named = contents_of(folder / "review.gpkg");
  const Texts scores = column("score");
  review(fields_ + Words{"--steps", "10", "--threads", "2"});
  EXPECT_TRUE(contents_of(folder / "review.gpkg") == named);
  review({"model.delta", "small.yaml", "--steps", "10"});
  EXPECT_EQ(column("score"), scores);
}

TEST_F(Review, TheModelsOfACrossValidationServeUntilTheLabelsChange) {
  write_crops();
  write_fields(20);
  succeeds(Words{"train", "--set", "train.total_steps=10", "--folds", "2", "--output-dir", "folds"} + fields_);
  const json reused = review({"folds"});
  EXPECT_EQ(reused["models"], 2);
  EXPECT_EQ(reused["steps"], json::array());
  EXPECT_TRUE(refuses({"review", "folds", "--time-limit", "1h", "-o", "timed.gpkg"}, 2, {"trains none"}));
  write_fields(30);
  EXPECT_FALSE(review({"folds", "--time-limit", "1h", "--steps", "2"})["steps"].empty());
}

TEST_F(Review, RefusesWhatItCannotDo) {
  write_crops();
  write_fields(20);
  const Words words = Words{"review"} + fields_;
  EXPECT_TRUE(refuses(words, 2, {"-o review.gpkg"}));
  EXPECT_TRUE(refuses(words + Words{"-o", "review.shp"}, 2, {"GeoPackage"}));
  EXPECT_TRUE(refuses(words + Words{"-o", "fields.gpkg", "--overwrite"}, 1, {"one of the inputs"}));
  EXPECT_TRUE(refuses({"review", "-o", "review.gpkg"}, 2, {"no data", "--image"}));
  EXPECT_TRUE(refuses(words + Words{"-o", "review.gpkg", "--time-limit", "0.001s"}, 1, {"too few", "--time-limit"}));
  folder.write("old.gpkg", "a review that is being worked through");
  EXPECT_TRUE(refuses(words + Words{"-o", "old.gpkg"}, 1, {"--overwrite"}));
  write_vectors(folder / "fields.gpkg", {{middle_of(0, 6), "rice"}, {middle_of(1, 6), "soy"}});
  EXPECT_TRUE(refuses(words + Words{"-o", "review.gpkg"}, 1, {"too few labels"}));
}

}  // namespace
}  // namespace delta::testing
