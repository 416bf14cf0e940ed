// Labels, areas, regions and points find their ground whichever way its longitudes are numbered.
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "imagery/maps/reference_points.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/composite.h"
#include "imagery/vectors/regions.h"
#include "tests/ml/data/labelled_ground.h"

namespace delta::ml {
namespace {

using namespace testing;

constexpr const char* kDegrees = "EPSG:4326";

std::string box(double west, double east, double south = -18, double north = -16) {
  return fmt::format("POLYGON (({0} {2},{1} {2},{1} {3},{0} {3},{0} {2}))", west, east, south, north);
}

RasterRecipe strip(std::array<double, 6> transform, const char* crs) {
  RasterRecipe image = image_at(0, 0, 1, 6);
  image.transform = transform;
  image.crs = crs;
  return image;
}

RasterRecipe strip_from(double west) { return strip({west, 0.01, 0, -17, 0, -0.01}, kDegrees); }

// Each has three pixels of about 0.01 degrees on either side of the antimeridian, at 17 south.
std::vector<RasterRecipe> strips_across_180() {
  RasterRecipe by_points = strip_from(0);
  by_points.transform.reset();
  by_points.adjust = [](GDALDatasetH dataset) {
    std::string no_text;
    std::vector<GDAL_GCP> points;
    for (const double row : {0, 1}) {
      points.push_back({no_text.data(), no_text.data(), 0, row, 179.97, -17 - row / 100, 0});
      points.push_back({no_text.data(), no_text.data(), 6, row, -179.97, -17 - row / 100, 0});
    }
    GDALSetGCPs(dataset, 4, points.data(), GDALGetProjectionRef(dataset));
  };
  return {strip_from(179.97),
          strip_from(-180.03),
          strip({816'257, 1065, 0, 8'118'000, 0, -1065}, "EPSG:32760"),
          strip({177'353, 1065, 0, 8'118'000, 0, -1065}, "EPSG:32701"),
          strip({20'034'169, 1113.2, 0, -1'920'825, 0, -1113.2}, "EPSG:3857"),
          by_points};
}

// A world map in degrees: 1 in the eastern hemisphere, and 2 in the western.
RasterRecipe world_from(double west) {
  return {.rows = 180,
          .columns = 360,
          .value = [=](int, int column, int) { return std::remainder(west + column + 0.5, 360) > 0 ? 1 : 2; },
          .transform = {{west, 1, 0, 90, 0, -1}},
          .crs = kDegrees};
}

class Longitudes : public LabelledGround {
 protected:
  void use_degrees(const std::vector<FeatureRecipe>& features) {
    use(write_vectors(folder / "fields.gpkg", features, {"-a_srs", kDegrees}));
  }
  void expect_everywhere(const std::string& row) {
    for (const RasterRecipe& image : strips_across_180()) {
      add_image("a", image);
      EXPECT_EQ(picture_of(survey()), Picture{row})
          << image.crs << " from " << (image.transform ? (*image.transform)[0] : 0);
    }
  }
};

TEST_F(Longitudes, FeaturesOnBothSidesOf180LabelAnImageAcrossIt) {
  use_degrees({{box(179.98, 180)}, {box(-180, -179.99)}});
  expect_everywhere("011100");
  use_degrees({{box(179.98, 180.01)}});
  expect_everywhere("011100");
  use(write_vectors(folder / "a.gpkg", {{box(179.98, 179.999)}, {box(-179.999, -179.99)}},
                    {"-s_srs", kDegrees, "-t_srs", "EPSG:3857"}));
  expect_everywhere("011100");
  use(write_vectors(folder / "a.gpkg", {{box(179.98, -179.99, -17.1, -16.9)}},
                    {"-s_srs", kDegrees, "-t_srs", "EPSG:32760"}));
  expect_everywhere("011100");
}

TEST_F(Longitudes, APolygonThatJumpsAt180CrossesItUnlessItSpansTheWorld) {
  use_degrees({{box(179.98, -179.99)}});
  expect_everywhere("011100");
  EXPECT_TRUE(mentions(log.text(), {"1 feature to cross the antimeridian"}));
  add_image("a", strip_from(10));
  vectors.field = "class";
  use_degrees({{box(-179.9, 179.9, -80, 80), "1"}, {box(10, 10.02), "2"}});
  EXPECT_EQ(picture_of(survey()), Picture{"221111"});
  use_degrees({{box(-179, 179, -23.5, 23.5), "1"}, {box(10, 10.02), "2"}});
  EXPECT_EQ(picture_of(survey()), Picture{"221111"});
  use_degrees({{box(-180, 180), "1"}, {box(10, 10.02), "2"}});
  EXPECT_EQ(picture_of(survey()), Picture{"221111"});
}

TEST_F(Longitudes, AnImageFrom0To360TakesWesternLabelsAndAreas) {
  add_image("a", strip_from(260));
  use_degrees({{box(-99.99, -99.97)}});
  settings.labels.aoi = write_vectors(folder / "aoi.gpkg", {{box(-100, -99.95)}}, {"-a_srs", kDegrees});
  EXPECT_EQ(picture_of(survey()), Picture{"01100."});
  RasterRecipe labels = strip_from(-99.99);
  labels.value = [](int, int column, int) { return column; };
  use(write_raster(folder / "cover.tif", labels));
  EXPECT_EQ(picture_of(survey()), Picture{".0123."});
}

TEST_F(Longitudes, LabelRastersLieOnAnImageAcross180) {
  for (const double west : {-180, 0}) {
    use(write_raster(folder / "world.tif", world_from(west)));
    expect_everywhere("111222");
  }
  for (const double west : {179.0, -180.0}) {
    write_raster(folder / fmt::format("cover/{}.tif", west), {.rows = 20,
                                                              .columns = 10,
                                                              .value = [=](int, int, int) { return west > 0 ? 1 : 2; },
                                                              .transform = {{west, 0.1, 0, -16, 0, -0.1}},
                                                              .crs = kDegrees});
  }
  use(folder / "cover");
  expect_everywhere("111222");
}

TEST_F(Longitudes, LabelsLieAllAroundAPole) {
  RasterRecipe image = image_at(0, 0, 4, 4);
  image.transform = {{-200'000, 100'000, 0, 200'000, 0, -100'000}};
  image.crs = "EPSG:3031";
  add_image("a", image);
  use(write_raster(folder / "world.tif", world_from(0)));
  EXPECT_EQ(picture_of(survey()), Picture(4, "2211"));
  use_degrees({{box(180, 360, -90, -89)}});
  EXPECT_EQ(picture_of(survey()), (Picture{"0000", "0100", "0100", "0000"}));
}

TEST_F(Longitudes, AWorldMapIsResampledOntoAGridAcross180) {
  const imagery::RasterInfo world = imagery::read_raster_info(write_raster(folder / "world.tif", world_from(-180)));
  std::vector<RasterRecipe> grids = strips_across_180();
  grids.push_back(strip({177, 1, 0, -17, 0, -1}, kDegrees));
  for (const RasterRecipe& recipe : grids) {
    const imagery::Grid grid = grid_of(imagery::read_raster_info(write_raster(folder / "a.tif", recipe)));
    const imagery::Scene scene(regridded(world, grid, imagery::Resampling::nearest), {0}, {},
                               std::make_shared<imagery::RasterCache>(1 << 20));
    imagery::Pixels pixels;
    scene.read(whole(grid.size), pixels);
    EXPECT_EQ(std::vector<float>(pixels.values.begin(), pixels.values.end()), (std::vector<float>{1, 1, 1, 2, 2, 2}))
        << recipe.crs;
  }
}

TEST_F(Longitudes, RegionsAndReferencePointsAreFoundAcross180) {
  const imagery::Grid grid = grid_of(imagery::read_raster_info(write_raster(folder / "a.tif", strip_from(179.97))));
  for (const std::string& rows : {fmt::format("\"{}\"\n\"{}\"\n", box(179.98, 180), box(-180, -179.99)),
                                  fmt::format("\"{}\"\n", box(179.98, -179.99))}) {
    std::vector<uint8_t> inside;
    mark_inside(imagery::read_regions(folder.write("a.wkt.csv", rows), grid.georeference.crs), grid.georeference,
                whole(grid.size), inside);
    EXPECT_EQ(inside, (std::vector<uint8_t>{0, 1, 1, 1, 0, 0}));
  }
  const auto points = write_vectors(folder / "points.gpkg", {{"POINT (-179.985 -17.005)"}}, {"-a_srs", kDegrees});
  EXPECT_EQ(read_points(points, "class", grid).at(0).column, 4);
}

}  // namespace
}  // namespace delta::ml
