#include "tests/imagery/scenes.h"

namespace delta::testing {
namespace {

using namespace imagery;

class Ground : public ::testing::Test {
 protected:
  std::filesystem::path write(const std::string& name, const std::string& crs, double x, double y, double pixel,
                              double value = 7) {
    return write_raster(folder / name, {.rows = 40,
                                        .columns = 40,
                                        .value = [=](int, int, int) { return value; },
                                        .transform = {{x, pixel, 0, y, 0, -pixel}},
                                        .crs = crs});
  }

  static constexpr double kSixtyNorthInMercator = 8'399'738;
  ScratchFolder folder;
};

TEST_F(Ground, WebMercatorsPixelsAreMeasuredOnTheGround) {
  const auto north = write("north.tif", "EPSG:3857", 0, kSixtyNorthInMercator, 20);
  EXPECT_NEAR(read_scene(north).info.georeference.pixel_size, 10, 0.05);
  EXPECT_EQ(read_scene(north, {.reading = {.pixel_size = 10}}).info.size, (Size{40, 40}));
  EXPECT_EQ(read_scene(north, {.reading = {.pixel_size = 20}}).info.size, (Size{20, 20}));
  EXPECT_EQ(read_scene(write("equal.tif", "EPSG:3035", 4'321'000, 3'210'000, 20)).info.georeference.pixel_size, 20);
}

TEST_F(Ground, AnImageIsBroughtToAModelsPixelSizeIfItIsFarFromIt) {
  const auto path = write("a.tif", "EPSG:32633", 500'000, 4'000'000, 10);
  EXPECT_EQ(read_scene(path, {.trained_pixel_size = 15}).info.size, (Size{40, 40}));
  EXPECT_EQ(read_scene(path, {.trained_pixel_size = 20}).info.size, (Size{20, 20}));
  EXPECT_EQ(read_scene(path, {.trained_pixel_size = 5}).info.size, (Size{80, 80}));
  EXPECT_EQ(read_scene(path, {.reading = {.pixel_size = kOwnPixelSize}, .trained_pixel_size = 20}).info.size,
            (Size{40, 40}));
  EXPECT_TRUE(fails_with([&] { read_scene(path, {.trained_pixel_size = 0.5}); }, {"10 m", "0.5 m", "--resample"}));
  const auto north = write("north.tif", "EPSG:3857", 0, kSixtyNorthInMercator, 20);
  EXPECT_TRUE(fails_with([&] { read_scene(north, {.trained_pixel_size = 20}); }, {"10 m on the ground", "--resample"}));
}

TEST_F(Ground, TilesOnBothSidesOfTheAntimeridianAreNeighbours) {
  write("degrees/east.tif", "EPSG:4326", -180, -16, 0.01, 2);
  write("degrees/west.tif", "EPSG:4326", 179.6, -16, 0.01, 1);
  const Read mosaic = read_scene(folder / "degrees", {.mosaic = true});
  ASSERT_EQ(mosaic.info.size, (Size{40, 80}));
  EXPECT_EQ(mosaic.at(5, 39), 1);
  EXPECT_EQ(mosaic.at(5, 40), 2);

  // Both hold the antimeridian at 17 degrees south.
  write("zones/60.tif", "EPSG:32760", 790'000, 8'130'000, 1000, 1);
  write("zones/1.tif", "EPSG:32701", 175'000, 8'130'000, 1000, 2);
  write("zones/far.tif", "EPSG:32631", 500'000, 100'000, 1000, 3);
  const auto scenes_in = [&](const char* name) {
    return find_scenes({.selection = {.files = {folder / name}}, .mosaic = true}, {}, Joining::neighbours).files.size();
  };
  EXPECT_EQ(scenes_in("degrees"), 1U);
  EXPECT_EQ(scenes_in("zones"), 2U);
}

TEST_F(Ground, ASourceThatCountsLongitudeFromZeroIsFoundInTheWest) {
  const auto source = [](const char* name, const std::filesystem::path& path) {
    return SourceSettings{.name = name, .selection = {.files = {path}}};
  };
  const Read stack =
      read_scene(ImageSettings{.sources = {source("image", write("a.tif", "EPSG:4326", -100, 40, 0.01, 1)),
                                           source("rain", write("b.tif", "EPSG:4326", 258, 42, 0.1, 9))}});
  EXPECT_TRUE(stack.is_valid(20, 20));
  EXPECT_EQ(stack.at(20, 20, 1), 9);
}

}  // namespace
}  // namespace delta::testing
