// The sieve, the polygons and ground areas, against GDAL, GEOS and figures worked out by hand.
#include <gdal_alg.h>

#include <cmath>
#include <numbers>
#include <random>

#include "imagery/polygons/polygon_writer.h"
#include "imagery/polygons/sieve.h"
#include "tests/support/checks.h"
#include "tests/support/polygons.h"
#include "tests/support/rasters.h"

namespace delta::imagery {
namespace {

using testing::MapPolygon;
using Classes = std::vector<int32_t>;

// Squares of `grain` pixels of three classes, with specks of those and of nodata.
Classes speckled(Size size, int grain, int specks_in_100, unsigned seed) {
  std::mt19937 random(seed);
  Classes coarse(size.area());
  for (int32_t& index : coarse) index = static_cast<int32_t>(random() % 5 % 3);
  Classes classes;
  for (int64_t row = 0; row < size.rows; ++row) {
    for (int64_t column = 0; column < size.columns; ++column) {
      const bool is_speck = static_cast<int>(random() % 100) < specks_in_100;
      const int64_t slanted = (column + row / 2) % size.columns;
      classes.push_back(is_speck ? static_cast<int32_t>(random() % 4) - 1
                                 : coarse[row / grain * size.columns + slanted / grain]);
    }
  }
  return classes;
}

class Patches : public ::testing::Test {
 protected:
  Classes sieved(Size size, Classes classes, double pixels, size_t blocks_in_memory = 256) {
    ClassGrid grid(size, folder / "map.tif", blocks_in_memory);
    grid.write(whole(size), classes, {});
    GroundAreas ground({size});
    sieve(grid, ground, {pixels, true});
    grid.read(whole(size), classes);
    return classes;
  }

  std::vector<MapPolygon> polygons_of(Size size, const Classes& classes, OutlineSettings settings = {}) {
    ClassGrid grid(size, folder / "map.tif", 2);
    grid.write(whole(size), classes, {});
    GroundAreas ground({size});
    PolygonWriter writer(folder / "map.gpkg", {{size}, make_class_table({{0}, {1}, {2}})});
    outline_patches(grid, ground, settings, [&](const Patch& patch) { writer.write(patch); });
    writer.finish();
    writer.commit();
    return testing::read_polygons(folder / "map.gpkg");
  }

  testing::ScratchFolder folder;
};

GdalDataset raster_of(Size size, Classes classes) {
  const auto [rows, columns] = std::pair<int, int>(size.rows, size.columns);
  GdalDataset raster(GDALCreate(GDALGetDriverByName("MEM"), "", columns, rows, 1, GDT_Int32, nullptr));
  std::array<double, 6> as_qgis_lays_it{0, 1, 0, 0, 0, -1};
  GDALSetGeoTransform(raster.get(), as_qgis_lays_it.data());
  GDALRasterBandH band = GDALGetRasterBand(raster.get(), 1);
  GDALSetRasterNoDataValue(band, kNoClass);
  DELTA_ASSERT(GDALRasterIO(band, GF_Write, 0, 0, columns, rows, classes.data(), columns, rows, GDT_Int32, 0, 0) ==
               CE_None);
  return raster;
}

using Summary = std::tuple<int, double, double, double, double, double>;

Summary summary_of(int value, OGRGeometryH geometry) {
  OGREnvelope box;
  OGR_G_GetEnvelope(geometry, &box);
  return {value, OGR_G_Area(geometry), box.MinX, box.MinY, box.MaxX, box.MaxY};
}

std::multiset<Summary> patches_by_gdal(Size size, const Classes& classes) {
  const GdalDataset raster = raster_of(size, classes);
  const GdalDataset vectors(GDALCreate(GDALGetDriverByName("Memory"), "", 0, 0, 0, GDT_Unknown, nullptr));
  OGRLayerH layer = GDALDatasetCreateLayer(vectors.get(), "patches", nullptr, wkbPolygon, nullptr);
  OGRFieldDefnH field = OGR_Fld_Create("value", OFTInteger);
  OGR_L_CreateField(layer, field, 0);
  OGR_Fld_Destroy(field);
  GDALRasterBandH band = GDALGetRasterBand(raster.get(), 1);
  GDALPolygonize(band, GDALGetMaskBand(band), layer, 0, nullptr, nullptr, nullptr);
  std::multiset<Summary> patches;
  OGR_L_ResetReading(layer);
  while (OGRFeatureH feature = OGR_L_GetNextFeature(layer)) {
    patches.insert(summary_of(OGR_F_GetFieldAsInteger(feature, 0), OGR_F_GetGeometryRef(feature)));
    OGR_F_Destroy(feature);
  }
  return patches;
}

int64_t corners_of(const std::vector<MapPolygon>& polygons) {
  int64_t bytes = 0;
  for (const MapPolygon& polygon : polygons) bytes += OGR_G_WkbSize(polygon.geometry.get());
  return bytes / 16;
}

TEST_F(Patches, PolygonsAreValidAndAreThoseOfGdal) {
  for (const auto& [size, grain, specks] :
       {std::tuple{Size{40, 50}, 1, 100}, {{60, 60}, 60, 45}, {{270, 530}, 90, 2}, {{1, 1}, 1, 0}}) {
    const Classes classes = speckled(size, grain, specks, 1);
    std::multiset<Summary> patches;
    for (const MapPolygon& polygon : polygons_of(size, classes)) {
      ASSERT_TRUE(OGR_G_IsValid(polygon.geometry.get()));
      ASSERT_EQ(OGR_G_Area(polygon.geometry.get()), polygon.pixels);
      patches.insert(summary_of(polygon.value, polygon.geometry.get()));
    }
    EXPECT_TRUE(patches == patches_by_gdal(size, classes)) << describe(size);
  }
}

TEST_F(Patches, SimplifiedPolygonsAreValidAndLeaveNoGapOrOverlap) {
  const Size size{48, 60};
  for (unsigned seed = 0; seed < 12; ++seed) {
    const Classes classes = speckled(size, 5 + 4 * static_cast<int>(seed % 4), std::array{0, 3, 25}[seed % 3], seed);
    const double tolerance = seed < 6 ? 1.5 : 20;
    const std::vector<MapPolygon> exact = polygons_of(size, classes);
    const std::vector<MapPolygon> simple = polygons_of(size, classes, {tolerance});
    ASSERT_EQ(simple.size(), exact.size());
    EXPECT_LT(corners_of(simple), corners_of(exact));
    const testing::Geometry all = testing::own(OGR_G_CreateGeometry(wkbMultiPolygon));
    double area = 0;
    for (size_t index = 0; index < simple.size(); ++index) {
      OGRGeometryH polygon = simple[index].geometry.get();
      ASSERT_TRUE(OGR_G_IsValid(polygon)) << seed;
      const testing::Geometry reach = testing::own(OGR_G_Buffer(polygon, 1.05 * tolerance, 4));
      ASSERT_TRUE(OGR_G_Contains(reach.get(), exact[index].geometry.get())) << seed;
      area += OGR_G_Area(polygon);
      OGR_G_AddGeometry(all.get(), polygon);
    }
    const auto valid_pixels = static_cast<double>(size.area() - std::ranges::count(classes, kNoClass));
    EXPECT_EQ(area, valid_pixels) << seed;
    EXPECT_EQ(OGR_G_Area(testing::own(OGR_G_UnionCascaded(all.get())).get()), valid_pixels) << seed;
  }
}

TEST_F(Patches, APolygonTooLargeToHoldIsRefusedAndLeavesNothing) {
  EXPECT_TRUE(testing::fails_with(
      [&] {
        polygons_of({60, 60}, speckled({60, 60}, 60, 20, 1), {0, 100});
      },
      {"100 corners", "--min-area"}));
  EXPECT_TRUE(testing::names_in(folder.path()).empty());
}

TEST_F(Patches, ASmallPatchTakesTheClassThatItBordersMostUnlessItIsAnIsland) {
  // clang-format off
  const Classes before = {0, 0, 0, 1, 1, -1,  2,
                          0, 0, 2, 1, 1, -1, -1,
                          0, 0, 0, 1, 2,  1,  1};
  const Classes after =  {0, 0, 0, 1, 1, -1,  2,
                          0, 0, 0, 1, 1, -1, -1,
                          0, 0, 0, 1, 1,  1,  1};
  // clang-format on
  EXPECT_EQ(sieved({3, 7}, before, 2), after);
  EXPECT_EQ(sieved({3, 7}, before, 1), before);
}

TEST_F(Patches, TheSieveLeavesNoSmallPatchAndSparesLargeOnesWhereverItsBlocksAre) {
  const Size size{300, 520};
  Classes classes = speckled(size, 7, 30, 2);
  std::ranges::replace(classes, kNoClass, 1);
  const Window field{250, 250, 10, 10};
  for (int64_t pixel = 0; pixel < field.area(); ++pixel)
    classes[(field.row + pixel / 10) * size.columns + field.column + pixel % 10] = 2;
  const Classes result = sieved(size, classes, 100);
  for (const Summary& patch : patches_by_gdal(size, result)) ASSERT_GE(std::get<1>(patch), 100);
  for (int64_t pixel = 0; pixel < field.area(); ++pixel)
    ASSERT_EQ(result[(field.row + pixel / 10) * size.columns + field.column + pixel % 10], 2);
  EXPECT_TRUE(sieved(size, classes, 100, 2) == result);
  EXPECT_TRUE(testing::names_in(folder.path()).empty());
}

double ground_of(Size size, std::array<double, 6> transform, int epsg_code) {
  Georeference where = north_up_grid(epsg_code, 0, 0, 1);
  where.transform = transform;
  GroundAreas ground({size, where});
  ClassAreas areas = ground.none_for(1);
  ground.add(whole(size), Classes(size.area(), 0), areas);
  return areas.square_metres.at(0);
}

TEST(GroundAreas, AreTrueAtThePolesAndAcrossTheAntimeridian) {
  constexpr double kSurfaceOfWgs84 = 510'065'621.7e6;
  EXPECT_NEAR(ground_of({180, 360}, {0, 1, 0, 90, 0, -1}, 4326) / kSurfaceOfWgs84, 1, 1e-4);
  // Equal-area grids: around the North Pole, and of the whole globe up to its edge.
  EXPECT_NEAR(ground_of({301, 301}, {-1505, 10, 0, 1505, 0, -10}, 6931), 3010 * 3010, 1);
  EXPECT_NEAR(ground_of({10, 10}, {17'367'000, 100, 0, 5e6, 0, -100}, 6933), 1e6, 1);
  // On its central meridian, UTM is 0.9996 of the ground's size.
  EXPECT_NEAR(ground_of({10, 10}, {499'950, 10, 0, 5e6, 0, -10}, 32633), 1e4 / 0.9996 / 0.9996, 0.01);
}

}  // namespace
}  // namespace delta::imagery
