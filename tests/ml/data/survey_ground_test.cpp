// Which ground the survey reads, and at which pixel size.
#include "imagery/scenes/scene.h"
#include "ml/data/coverage.h"
#include "ml/data/shuffle.h"
#include "ml/survey/fingerprints.h"
#include "tests/ml/data/data_folder.h"
#include "tests/support/vectors.h"

namespace delta::ml {
namespace {

using namespace testing;

class SurveyGround : public DataFolder {
 protected:
  void add_at(const std::string& name, double pixel_size) {
    RasterRecipe recipe{.value = [](int row, int, int) { return 1 + row % 2; }, .crs = kUtm};
    recipe.transform = {500'000, pixel_size, 0, 4'000'000, 0, -pixel_size};
    add(name, recipe, recipe);
  }
};

TEST_F(SurveyGround, ReadsTheLabelledGroundOfALargeSceneAndASampleOfTheRest) {
  // It is sparse, and its zeros count as imagery.
  write_raster(folder / "images/a.tif", {.rows = 30'000,
                                         .columns = 30'000,
                                         .transform = kUtmGrid,
                                         .crs = kUtm,
                                         .options = {"SPARSE_OK=TRUE", "TILED=YES"}});
  settings.images.validity.nodata_value.source = imagery::NodataValue::Source::none;
  settings.labels.selection.files = {write_vectors(
      folder / "labels.gpkg", {{rectangle(20'470, 1020, 10, 10), "1"}, {rectangle(29'000, 29'990, 5, 10), "2"}})};
  settings.labels.vectors.field = "class";
  const Dataset dataset = survey();
  EXPECT_EQ(dataset.class_pixels, (std::vector<int64_t>{100, 50}));
  EXPECT_TRUE(dataset.scenes[0].is_sampled);
  EXPECT_FALSE(cover_all_ground({{"training", fingerprints_of(dataset)}}));
}

TEST_F(SurveyGround, ReadsAllOfASmallSet) {
  add_at("a", 10);
  EXPECT_TRUE(cover_all_ground({{"training", fingerprints_of(survey())}}));
}

TEST_F(SurveyGround, AsksWhichPixelSizeToTrainOnIfTheyAreFarApart) {
  add_at("a", 10);
  add_at("b", 15);
  EXPECT_EQ(survey().inputs.pixel_size, 15);
  add_at("b", 30);
  EXPECT_TRUE(fails_with([&] { survey(); }, {"10 m in", "30 m in", "pixel_size=30"}));
  settings.images.reading.pixel_size = 10;
  EXPECT_EQ(survey().scenes[1].size, (imagery::Size{24, 24}));
  settings.images.reading.pixel_size = imagery::kOwnPixelSize;
  EXPECT_EQ(survey().inputs.pixel_size, 0);
}

TEST_F(SurveyGround, AnEmptyBandIsLeftOutOfTheModelAndFillOutOfTheStatistics) {
  const auto value = [](int row, int column, int band) { return band == 1 || column == 0 ? -9999 : row; };
  add("a", {.bands = 2, .type = GDT_Int16, .value = value}, {.value = [](int row, int, int) { return row % 2; }});
  const Dataset dataset = survey();
  EXPECT_EQ(dataset.labelled_pixels(), 56);
  EXPECT_EQ(dataset.inputs.bands[0].mean, 3.5);
  EXPECT_EQ(standardisation_of(dataset.inputs, 1).gain, 0);
}

TEST(SparseWindows, AreThoseOfThePlainCutThatAreWanted) {
  using imagery::Window;
  RandomStream random(1, 0, 0, "windows");
  for (int trial = 0; trial < 200; ++trial) {
    const Window area{random.below(9), random.below(9), 1 + random.below(60), 1 + random.below(60)};
    const imagery::Size piece{1 + random.below(20), 1 + random.below(20)};
    const Window spot{random.below(60), random.below(60), 1 + random.below(30), 1 + random.below(30)};
    const auto is_wanted = [&](const Window& window) { return !intersection(window, spot).empty(); };
    std::vector<Window> expected = cut_into_windows(area, piece);
    std::erase_if(expected, std::not_fn(is_wanted));
    EXPECT_EQ(windows_where(area, piece, is_wanted), expected);
  }
}

}  // namespace
}  // namespace delta::ml
