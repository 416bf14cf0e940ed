// Label rasters on other grids, areas of interest, and the split that keeps features whole.
#include <set>

#include "imagery/scenes/scene.h"
#include "ml/splits/hold_out.h"
#include "tests/ml/data/labelled_ground.h"

namespace delta::ml {
namespace {

using namespace testing;

// Labels at this place on the images' grid, with pixels `size` times as large.
RasterRecipe labels_at(double row, double column, const Picture& digits, double size = 1) {
  return {.rows = static_cast<int>(digits.size()),
          .columns = static_cast<int>(digits[0].size()),
          .value = [=](int down, int across, int) { return digits[down][across] - '0'; },
          .nodata = 0,
          .transform = {{kUtmGrid[0] + 10 * column, 10 * size, 0, kUtmGrid[3] - 10 * row, 0, -10 * size}},
          .crs = kUtm};
}

using RasterLabels = LabelledGround;

TEST_F(RasterLabels, OnAnotherGridGiveTheLabelUnderEachCentre) {
  add("a", image_at(0, 0, 3, 6), labels_at(0.8, 0.8, {"19"}, 2));
  EXPECT_EQ(picture_of(survey()), (Picture{"......", ".1199.", ".1199."}));
  EXPECT_TRUE(mentions(log.text(), {"another grid"}));
  add("a", image_at(0, 0, 1, 3), labels_at(0, 0, {"123456789", "987654321", "111111111"}, 1.0 / 3));
  EXPECT_EQ(picture_of(survey()), Picture{"852"});
  add("a", image_at(0, 0, 1, 3), labels_at(0, 0, {"12345"}));
  EXPECT_EQ(picture_of(survey()), Picture{"123"});
  add("a", image_at(0, 0, 1, 3), labels_at(0, 3, {"123"}));
  EXPECT_TRUE(refuses({"x 500030 to 500060", "x 500000 to 500030"}));
}

TEST_F(RasterLabels, MuchFinerAndInAnotherCrsEqualGdalwarps) {
  add_image("a", image_at(0, 0, 300, 280));
  use(write_raster(folder / "fine.tif",
                   {.rows = 2000,
                    .columns = 2000,
                    .value = [](int row, int column, int) { return 1 + (row / 90 + column / 70) % 5; },
                    .transform = {{14.999, 0.00002, 0, 36.146, 0, -0.00002}},
                    .crs = "EPSG:4326"}));
  CPLStringList words(CSLTokenizeString("-t_srs EPSG:32633 -te 500000 3997000 502800 4000000 -tr 10 10 -r near -et 0"));
  GDALWarpAppOptions* options = GDALWarpAppOptionsNew(words.List(), nullptr);
  const imagery::GdalDataset source = imagery::open_raster(folder / "fine.tif");
  GDALDatasetH handle = source.get();
  GDALClose(GDALWarp((folder / "warped.tif").c_str(), nullptr, 1, &handle, options, nullptr));
  GDALWarpAppOptionsFree(options);
  const std::vector<double> expected = read_band(folder / "warped.tif");
  const std::vector<int64_t> found = values_in(survey());
  int64_t differing = 0;
  for (size_t pixel = 0; pixel < found.size(); ++pixel)
    differing += static_cast<double>(found[pixel]) != expected[pixel];
  EXPECT_LE(differing, 30);  // centres within a hundredth of a label pixel from an edge; a shift would give thousands
}

TEST_F(RasterLabels, OfAnotherSizeAreNeverStretchedIfOnlyOneFileIsGeoreferenced) {
  for (const bool image_is_placed : {false, true}) {
    RasterRecipe image = image_at(0, 0, 1, 3);
    RasterRecipe labels = labels_at(0, 0, {"12345"});
    (image_is_placed ? labels : image).transform.reset();
    add("a", image, labels);
    EXPECT_TRUE(refuses({"5 columns x 1 rows", "3 columns x 1 rows", "size_mismatch: crop"}));
  }
}

TEST_F(RasterLabels, OneServesManyImagesByPlace) {
  add_image("tile_1", image_at(0, 0, 1, 3));
  add_image("tile_2", image_at(0, 4, 1, 3));
  use(write_raster(folder / "cover_1.tif", labels_at(0, 0, {"123456"})));
  const Dataset dataset = survey();
  EXPECT_EQ(picture_of(dataset, 0)[0] + picture_of(dataset, 1)[0], "12356.");
  EXPECT_TRUE(mentions(log.text(), {"Pairing by place", "[labels.pair_by]"}));
  add_image("tile_3", image_at(0, 6, 1, 3));
  EXPECT_TRUE(refuses({"1 of 3 images", "tile_3.tif", "unpaired: skip"}));
  settings.labels.unpaired = imagery::Unpaired::skip;
  EXPECT_EQ(survey().scenes.size(), 2);
  add_image("tile_3", {});
  EXPECT_TRUE(refuses({"tile_3.tif' is not georeferenced"}));
}

TEST_F(RasterLabels, ManyServeOneImageButAreNotStackedUnasked) {
  add_image("scene_1", image_at(0, 0, 1, 7));
  write_raster(folder / "labels/part_1.tif", labels_at(0, 0, {"1212"}));
  write_raster(folder / "labels/part_2.tif", labels_at(0, 2, {"0373"}));
  EXPECT_EQ(picture_of(survey()), Picture{"121373."});
  settings.classes = {{1}, {2}, {3}};
  EXPECT_TRUE(refuses({"part_2.tif", "7 (1 pixel)"}));
  write_raster(folder / "labels/part_2.tif", labels_at(0, 0, {"3300"}));
  EXPECT_TRUE(refuses({"part_1.tif", "part_2.tif", "pair_by: place"}));
  settings.labels.pair_by = imagery::PairBy::place;
  EXPECT_EQ(picture_of(survey()), Picture{"3312..."});
}

TEST_F(RasterLabels, TilesFindAMosaicByPlaceWhateverTheirNames) {
  add("a", image_at(0, 0, 1, 3), labels_at(0, 2, {"345"}));
  add("b", image_at(0, 3, 1, 3), labels_at(0, 0, {"12"}));
  settings.images.mosaic = true;
  EXPECT_EQ(picture_of(survey()), Picture{"12345."});
  settings.labels.pair_by = imagery::PairBy::name;
  EXPECT_TRUE(refuses({"by place", "labels.pair_by"}));
}

TEST_F(RasterLabels, SayThatTheOptionsOfVectorsDoNotApply) {
  add("a", image_at(0, 0, 1, 2), labels_at(0, 0, {"12"}));
  vectors.field = "crop";
  survey();
  EXPECT_TRUE(mentions(log.text(), {"labels.field has no effect"}));
}

using AreaOfInterest = LabelledGround;

TEST_F(AreaOfInterest, LimitsLabelsStatisticsAndScenes) {
  add("a", image_at(0, 0, 2, 4), labels_at(0, 0, {"1277", "2177"}));
  add("b", image_at(0, 50, 1, 1), labels_at(0, 50, {"5"}));
  settings.labels.aoi =
      write_vectors(folder / "area.geojson", {{rectangle(-5, -5, 9, 7)}}, {"-s_srs", kUtm, "-t_srs", "EPSG:4326"});
  const Dataset dataset = survey();
  ASSERT_EQ(dataset.scenes.size(), 1);
  EXPECT_EQ(picture_of(dataset), (Picture{"12..", "21.."}));
  EXPECT_EQ(dataset.classes.size(), 2);
  EXPECT_EQ(dataset.inputs.bands[0].mean, (1 + 4 + 8 + 11) / 4.0);
  EXPECT_EQ(survey_scoring_data(settings, dataset.inputs, dataset.classes, "test").labelled_pixels(), 4);
  settings.task = reconstruction_task();
  EXPECT_EQ(survey_training_data(settings).labelled_pixels(), 4);
}

TEST_F(AreaOfInterest, MustBePolygonsOnSomeImage) {
  add("a", image_at(0, 0, 1, 2), labels_at(0, 0, {"12"}));
  settings.labels.aoi = write_vectors(folder / "area.gpkg", {{rectangle(0, 10, 1, 1)}});
  EXPECT_TRUE(refuses({"touches no image", "x 500100 to 500110", "x 500000 to 500020"}));
  write_vectors(folder / "area.gpkg", {{rectangle(0, 0, 0.2, 0.2)}});
  EXPECT_TRUE(refuses({"area.gpkg", "no valid pixel"}));
  write_vectors(folder / "area.gpkg", {{"POINT (" + corner(0.5, 0.5) + ")"}});
  EXPECT_TRUE(refuses({"area.gpkg", "polygons only"}));
}

using GroundSplit = LabelledGround;

TEST_F(GroundSplit, DatesWithOtherOriginsAreSplitAlike) {
  constexpr int kDates = 12;
  for (int date = 0; date < kDates; ++date) {
    RasterRecipe labels = image_at(3 * date, -5 * date, 300, 300);
    labels.value = [](int row, int, int) { return row % 2; };
    add(fmt::format("{:02}", date), image_at(3 * date, -5 * date, 300, 300), labels);
  }
  Dataset training = survey();
  const Dataset held = hold_out(training, {0.2, 1}).data;
  EXPECT_NEAR(static_cast<double>(held.labelled_pixels()) / (kDates * 300 * 300), 0.2, 0.03);
  const auto ground_of = [](const Dataset& dataset) {
    std::set<std::pair<int64_t, int64_t>> ground;
    int64_t pixels = 0;
    for (size_t index = 0; index < dataset.scenes.size(); ++index) {
      const int64_t date = std::stoi(dataset.scenes[index].image->path().stem());
      const std::vector<int64_t> values = values_in(dataset, index);
      for (int64_t pixel = 0; pixel < std::ssize(values); ++pixel) {
        if (values[pixel] < 0) continue;
        ground.emplace(3 * date + pixel / 300, -5 * date + pixel % 300);
        ++pixels;
      }
    }
    EXPECT_EQ(pixels, dataset.labelled_pixels());
    return ground;
  };
  const auto trained = ground_of(training);
  EXPECT_EQ(std::ranges::count_if(ground_of(held), [&](const auto& place) { return trained.contains(place); }), 0);
}

class FeatureSplit : public LabelledGround {
 protected:
  // Squares that straddle the corners of the split's own squares, on two scenes that overlap by an odd amount.
  void lay_out(int side) {
    add_image("a", image_at(0, 0, 512, 512));
    add_image("b", image_at(0, 301, 512, 211));
    std::vector<FeatureRecipe> features;
    for (int row = 64; row < 512; row += 64) {
      for (int column = 64; column < 512; column += 64) {
        squares.push_back({row - side / 3, column - side / 3, side, side});
        features.push_back(
            {rectangle(squares.back().row, squares.back().column, side, side), squares.size() <= 2 ? "2" : "1"});
      }
    }
    use_features(features);
    vectors.field = "class";
  }

  int64_t pixels_in(const Dataset& dataset, imagery::Window square) const {
    int64_t pixels = 0;
    for (const LabelledScene& scene : dataset.scenes) {
      pixels +=
          scene.coverage.count({square.row, square.column - (512 - scene.size.columns), square.rows, square.columns});
    }
    return pixels;
  }

  // Gives how many are held out.
  int check_each_is_on_one_side(const Dataset& whole, const Dataset& training, const Dataset& held) const {
    int count = 0;
    for (const imagery::Window& square : squares) {
      EXPECT_EQ((std::set{pixels_in(training, square), pixels_in(held, square)}),
                (std::set{int64_t{0}, pixels_in(whole, square)}));
      count += pixels_in(held, square) > 0;
    }
    EXPECT_EQ(training.labelled_pixels() + held.labelled_pixels(), whole.labelled_pixels());
    EXPECT_EQ(held.labelled_pixels(), pixels_in(held, {0, 0, 512, 512}));
    return count;
  }

  std::vector<imagery::Window> squares;
};

TEST_F(FeatureSplit, ScatteredFeaturesAreHeldOutWholeAndFromEveryClass) {
  lay_out(9);
  for (const uint64_t seed : {1, 2, 3}) {
    Dataset training = survey();
    const Dataset held = hold_out(training, {0.2, seed}).data;
    EXPECT_NEAR(check_each_is_on_one_side(survey(), training, held), 10, 3);
    EXPECT_EQ(held.class_pixels[1], 81);
  }
}

TEST_F(FeatureSplit, FeaturesOnABackgroundAreNotCutByTheSquaresOfGround) {
  lay_out(21);
  settings.labels.background = "0";
  for (const uint64_t seed : {1, 2, 3}) {
    Dataset training = survey();
    const Dataset held = hold_out(training, {0.2, seed}).data;
    EXPECT_GT(check_each_is_on_one_side(survey(), training, held), 0);
  }
}

TEST_F(FeatureSplit, FeaturesAsLargeAsTheSceneAreCutAndThatIsSaid) {
  add_image("a", image_at(0, 0, 512, 512));
  use_features({{rectangle(0, 0, 512, 256), "1"}, {rectangle(0, 256, 512, 256), "2"}});
  vectors.field = "class";
  Dataset training = survey();
  const HeldOut held = hold_out(training, {0.2, 1});
  EXPECT_NEAR(static_cast<double>(held.data.labelled_pixels()) / (512 * 512), 0.2, 0.1);
  EXPECT_TRUE(mentions(held.notes.at(0), {"cuts through"}));
}

}  // namespace
}  // namespace delta::ml
