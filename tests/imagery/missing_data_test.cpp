#include <cmath>
#include <limits>

#include "tests/imagery/scenes.h"

namespace delta::testing {
namespace {

using namespace imagery;
using Region = std::function<bool(int row, int column)>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double texture(int row, int column, int band) { return 60 + (row * 31 + column * 17 + band * 7 + row * column) % 131; }

bool in_hole(int row, int column) { return std::hypot(row - 250, column - 260) < 40; }
// Its tip is a pixel thin for 50 pixels.
bool in_wedge(int row, int column) { return row * 50 + column < 350; }
bool in_corner(int row, int column) { return row + column < 90; }
bool is_speck(int row, int column) { return row % 37 == 20 && column % 41 / 2 == 10; }
bool nowhere(int, int) { return false; }

class MissingData : public ::testing::Test {
 protected:
  // `band` is the only one that holds the fill, if it is given.
  RasterRecipe filled(GDALDataType type, double fill, const Region& region, int band = -1) {
    return {.rows = 320, .columns = 400, .bands = 3, .type = type, .value = [=](int row, int column, int own) {
              return region(row, column) && (band < 0 || band == own) ? fill : texture(row, column, own);
            }};
  }

  Read read(const RasterRecipe& recipe, const ImageSettings& settings = {}) {
    return read_scene(write_raster(folder / (std::to_string(++files_) + ".tif"), recipe), settings);
  }

  static int count_wrong(const Read& scene, const Region& invalid) {
    int wrong = 0;
    for (int row = 0; row < scene.info.size.rows; ++row) {
      for (int column = 0; column < scene.info.size.columns; ++column)
        wrong += scene.is_valid(row, column) == invalid(row, column) ? 1 : 0;
    }
    return wrong;
  }

  ScratchFolder folder;
  int files_ = 0;
};

TEST_F(MissingData, APixelThatLacksOneBandIsInvalidHoweverTheGapIsMarked) {
  for (const auto& [type, fill] : {std::pair(GDT_Float32, -9999.0),
                                   {GDT_Int16, -32768},
                                   {GDT_UInt16, 65535},
                                   {GDT_Float32, kNan},
                                   {GDT_Float32, -3.4028234663852886e38},
                                   {GDT_Float64, 1e20}}) {
    RasterRecipe recipe = filled(type, fill, in_hole, 1);
    EXPECT_EQ(count_wrong(read(recipe), in_hole), 0) << "undeclared " << fill;
    recipe.nodata = fill;
    EXPECT_EQ(count_wrong(read(recipe), in_hole), 0) << "declared " << fill;
  }
}

TEST_F(MissingData, ZeroIsAShadowInOneBandUnlessTheBandHasAnOffset) {
  RasterRecipe recipe = filled(GDT_UInt16, 0, in_hole, 1);
  recipe.nodata = 0;
  EXPECT_EQ(count_wrong(read(recipe), nowhere), 0);
  recipe.adjust = [](GDALDatasetH file) { GDALSetRasterOffset(GDALGetRasterBand(file, 2), 149); };
  EXPECT_EQ(count_wrong(read(recipe), in_hole), 0);
}

TEST_F(MissingData, DeclaredZerosInSeveralBandsAreAGapUnlessThoseBandsHaveDarkPixels) {
  RasterRecipe recipe = filled(GDT_UInt16, 0, nowhere);
  recipe.nodata = 0;
  for (const int darkest : {60, 1}) {
    recipe.value = [=](int row, int column, int band) {
      return band > 0 && in_hole(row, column) ? 0 : texture(row, column, band) - 60 + darkest;
    };
    EXPECT_EQ(count_wrong(read(recipe), darkest == 1 ? nowhere : in_hole), 0) << darkest;
  }
}

TEST_F(MissingData, AnEmptyBandIsMissingAndLeavesTheSceneValid) {
  for (const double fill : {-9999.0, kNan}) {
    for (const int band : {0, 2}) {
      RasterRecipe recipe = filled(
          GDT_Float32, fill, [](int, int) { return true; }, band);
      recipe.nodata = fill;
      recipe.transform = kUtmGrid;
      recipe.crs = "EPSG:32633";
      for (const double pixel_size : {10, 20}) {
        const Read scene = read(recipe, {.reading = {.pixel_size = pixel_size}});
        EXPECT_EQ(count_wrong(scene, nowhere), 0);
        EXPECT_TRUE(std::isnan(scene.at(5, 5, band)));
        EXPECT_GE(scene.at(5, 5, 1), 60);
      }
      EXPECT_FALSE(read(recipe, {.validity = {.nodata_rule = NodataRule::any}}).is_valid(5, 5));
    }
  }
}

TEST_F(MissingData, BandFilesHaveTheGapsAndCollarsThatOneFileWouldHave) {
  const auto stack = [&](const std::string& name, const RasterRecipe& whole) {
    for (int band = 0; band < 3; ++band) {
      RasterRecipe own = whole;
      own.bands = 1;
      own.transform = kUtmGrid;
      own.value = [&](int row, int column, int) { return whole.value(row, column, band); };
      write_raster(folder / name / ("may_B" + std::to_string(band + 2) + ".tif"), own);
    }
    return read_scene(folder / name);
  };
  EXPECT_EQ(count_wrong(stack("hole", filled(GDT_Int16, -9999, in_hole, 1)), in_hole), 0);
  EXPECT_EQ(count_wrong(stack("collar", filled(GDT_UInt16, 0, in_corner)), in_corner), 0);
  EXPECT_EQ(count_wrong(stack("shadow", filled(GDT_UInt16, 0, in_hole, 1)), nowhere), 0);
  EXPECT_EQ(count_wrong(stack("empty", filled(
                                           GDT_Int16, -9999, [](int, int) { return true; }, 1)),
                        nowhere),
            0);
}

TEST_F(MissingData, AUsualFillValueIsRealInABandThatComesNearIt) {
  RasterRecipe depths{.rows = 40, .columns = 50, .type = GDT_Int16};
  depths.value = [](int row, int column, int) { return -(row * 50 + column); };
  EXPECT_EQ(count_wrong(read(depths), nowhere), 0);
}

TEST_F(MissingData, NinesInEveryBandAreFillAlthoughCloudsAreAsBright) {
  RasterRecipe recipe = filled(GDT_UInt16, 0, nowhere);
  recipe.value = [](int row, int column, int band) {
    return in_hole(row, column) ? 9999 : 9900 + texture(row, column, band);
  };
  EXPECT_EQ(count_wrong(read(recipe), in_hole), 0);
}

TEST_F(MissingData, NodataValuesMarksThePixelsThatHaveAllOfThem) {
  RasterRecipe recipe = filled(GDT_Byte, 0, nowhere);
  recipe.value = [](int row, int column, int band) { return is_speck(row, column) || band == 0 ? 1 + band : 100; };
  recipe.adjust = [](GDALDatasetH file) { GDALSetMetadataItem(file, "NODATA_VALUES", "1 2 3", nullptr); };
  EXPECT_EQ(count_wrong(read(recipe), is_speck), 0);
}

TEST_F(MissingData, UndeclaredBlackIsFillInACornerASliverOrAHoleButNotInSpecks) {
  for (const GDALDataType type : {GDT_Byte, GDT_UInt16, GDT_Float32}) {
    for (const auto region : {in_corner, in_wedge, in_hole, nowhere}) {
      const Region with_specks = [&](int row, int column) { return region(row, column) || is_speck(row, column); };
      // A speck that touches a region is part of it.
      EXPECT_LE(count_wrong(read(filled(type, 0, with_specks)), region), region == nowhere ? 0 : 4) << type;
    }
  }
  const ImageSettings real{.validity = {.nodata_value = {NodataValue::Source::none}}};
  EXPECT_EQ(count_wrong(read(filled(GDT_Byte, 0, in_corner), real), nowhere), 0);
}

TEST_F(MissingData, OneNegativeValueInEveryBandIsFillUnlessTheGroundIsNegativeToo) {
  for (const auto& [type, fill] : {std::pair(GDT_Float32, -0.2), {GDT_Float32, -3.2768}, {GDT_Int16, -1}}) {
    for (const auto region : {in_corner, in_hole})
      EXPECT_EQ(count_wrong(read(filled(type, fill, region)), region), 0) << fill;
    EXPECT_EQ(count_wrong(read(filled(type, fill, is_speck)), nowhere), 0) << fill;
  }
  RasterRecipe decibels = filled(GDT_Float32, 0, nowhere);
  decibels.value = [](int row, int column, int band) {
    return in_hole(row, column) ? -30 : -texture(row, column, band) / 10;
  };
  EXPECT_EQ(count_wrong(read(decibels), nowhere), 0);
}

TEST_F(MissingData, ASharpShadowAtTheEdgeIsRealAmongManyClippedSpecks) {
  const Region shadows = [](int row, int column) {
    return (row < 6 && column / 8 == 20) || (row % 10 == 8 && column % 10 < 3);
  };
  EXPECT_EQ(count_wrong(read(filled(GDT_Byte, 0, shadows)), nowhere), 0);
}

TEST_F(MissingData, PixelsThatResamplingHasMixedWithFillAreInvalidToo) {
  RasterRecipe recipe = filled(GDT_Float32, 0, nowhere);
  recipe.value = [](int row, int column, int band) {
    const double share = std::clamp((90 - row - column) * 0.4, 0.0, 1.0);
    return share * -9999 + (1 - share) * texture(row, column, band);
  };
  EXPECT_EQ(count_wrong(read(recipe), in_corner), 0);
}

TEST_F(MissingData, FillDoesNotDependOnTheWindow) {
  const auto path = write_raster(folder / "a.tif", filled(GDT_Byte, 0, in_wedge));
  const Scene scene = open_scene(find_scenes({.selection = {.files = {path}}}, {}, Joining::all).files[0]);
  Pixels pixels;
  scene.read({0, 348, 1, 4}, pixels);
  EXPECT_EQ(pixels.valid, (std::vector<uint8_t>{0, 0, 1, 1}));
}

TEST_F(MissingData, WhiteIsFillAsACollarOrACleanHoleButNotAsARoof) {
  EXPECT_EQ(count_wrong(read(filled(GDT_Byte, 255, in_corner)), in_corner), 0);
  EXPECT_EQ(count_wrong(read(filled(GDT_Byte, 255, in_hole)), in_hole), 0);
  RasterRecipe roof = filled(GDT_Byte, 255, in_hole);
  roof.value = [plain = roof.value](int row, int column, int band) {
    return !in_hole(row, column) && in_hole(row - 2, column) ? 250 : plain(row, column, band);
  };
  EXPECT_EQ(count_wrong(read(roof), nowhere), 0) << "one side of it fades";
  const Region with_roof = [](int row, int column) {
    return in_corner(row, column) || (row / 30 == 5 && column / 30 == 5);
  };
  EXPECT_EQ(count_wrong(read(filled(GDT_Byte, 255, with_roof)), in_corner), 0) << "a roof within a collar";
}

TEST_F(MissingData, FillInAJpegIsFoundWithTheNoiseAlongItsRim) {
  for (const auto& [fill, region] : {std::pair(0, &in_corner), {0, &in_hole}, {255, &in_corner}}) {
    RasterRecipe recipe = filled(GDT_Byte, fill, region);
    recipe.options = {"COMPRESS=JPEG", "PHOTOMETRIC=YCBCR", "TILED=YES"};
    // Of 4,000 pixels or more.
    EXPECT_LE(count_wrong(read(recipe), region), 100) << fill;
  }
}

TEST_F(MissingData, ClippedShadowsAndCloudsInAJpegAreReal) {
  RasterRecipe recipe = filled(GDT_Byte, 0, nowhere);
  recipe.options = {"COMPRESS=JPEG", "PHOTOMETRIC=YCBCR", "TILED=YES"};
  recipe.value = [](int row, int column, int) {
    return std::clamp(4 * (std::hypot(row - 200, column - 200) - 30), 0.0, 200.0);
  };
  EXPECT_EQ(count_wrong(read(recipe), nowhere), 0) << "a shadow";
  recipe.value = [](int row, int column, int) { return std::clamp(500 - 3 * (row + column), 40, 255); };
  EXPECT_EQ(count_wrong(read(recipe), nowhere), 0) << "a cloud in a corner";
}

TEST_F(MissingData, ClippedShadowsAndCloudsAndTheSeaOfAnElevationModelAreReal) {
  RasterRecipe recipe = filled(GDT_Byte, 0, nowhere);
  recipe.value = [](int row, int column, int) {
    return std::clamp(std::hypot(row - 200, column - 200) - 30, 0.0, 200.0);
  };
  EXPECT_EQ(count_wrong(read(recipe), nowhere), 0) << "a shadow";
  recipe.value = [](int row, int column, int) { return std::clamp(350 - row - column, 40, 255); };
  EXPECT_EQ(count_wrong(read(recipe), nowhere), 0) << "a cloud in a corner";
  const RasterRecipe coast{.rows = 200, .columns = 200, .type = GDT_Int16, .value = [](int row, int column, int) {
                             return std::max(row + column - 100, 0);
                           }};
  EXPECT_EQ(count_wrong(read(coast), nowhere), 0);
}

TEST_F(MissingData, AsksWhatAbruptZerosInASingleBandAre) {
  RasterRecipe recipe = filled(GDT_Float32, 0, in_corner);
  recipe.bands = 1;
  EXPECT_TRUE(fails_with([&] { read(recipe); }, {"could be missing data or real values", "nodata_value=0"}));
  EXPECT_EQ(count_wrong(read(recipe, {.validity = {.nodata_value = {NodataValue::Source::given, 0}}}), in_corner), 0);
}

TEST_F(MissingData, AGivenNodataValueDoesNotHideThatWhichTheFileDeclares) {
  RasterRecipe recipe = filled(GDT_Int16, 0, in_corner);
  const ImageSettings given{.validity = {.nodata_value = {NodataValue::Source::given, -1}}};
  EXPECT_EQ(count_wrong(read(recipe, given), nowhere), 0);
  recipe.nodata = 0;
  EXPECT_EQ(count_wrong(read(recipe, given), in_corner), 0);
}

}  // namespace
}  // namespace delta::testing
