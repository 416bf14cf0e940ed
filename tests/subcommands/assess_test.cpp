// The estimators against their paper and against a simulated map, and the command from sample to report.
#include <ogr_api.h>

#include "config/json.h"
#include "delta/tensor/random.h"
#include "tests/subcommands/mapping_workspace.h"
#include "workflows/assessment/assessment.h"

namespace delta::testing {
namespace {

// Tables 8 and 9 of Olofsson and others 2014, in hectares.
TEST(Estimates, AreThoseOfThePapersExample) {
  const ml::Estimates found = ml::estimate({18'000, 13'500, 288'000, 580'500},
                                           {{66, 0, 5, 4}, {0, 55, 8, 12}, {1, 0, 153, 11}, {2, 1, 9, 313}});
  EXPECT_NEAR(found.accuracy.value, 0.95, 0.005);
  EXPECT_NEAR(found.accuracy.margin, 0.02, 0.005);
  const std::vector<std::array<double, 2>> areas = {
      {21'158, 6'158}, {11'686, 3'756}, {285'770, 15'510}, {581'386, 16'282}};
  for (size_t index = 0; index < areas.size(); ++index) {
    EXPECT_NEAR(found.classes[index].area.value, areas[index][0], 1);
    EXPECT_NEAR(found.classes[index].area.margin, areas[index][1], 1);
  }
  const ml::Estimate users = found.classes[0].users_accuracy.value();
  const ml::Estimate producers = found.classes[0].producers_accuracy.value();
  EXPECT_NEAR(users.value, 0.88, 0.005);
  EXPECT_NEAR(users.margin, 0.07, 0.005);
  EXPECT_NEAR(producers.value, 0.75, 0.005);
  EXPECT_NEAR(producers.margin, 0.21, 0.005);
}

TEST(Estimates, RareClassesGetFiftyPointsAndTheRestFollowTheAreas) {
  EXPECT_EQ(ml::allocate_points({1, 300, 600}, 500), (std::vector<int64_t>{50, 150, 300}));
  EXPECT_EQ(ml::allocate_points({1, 300, 600}, 31), (std::vector<int64_t>{10, 10, 11}));
}

class Assess : public MappingWorkspace {
 protected:
  static constexpr int kSide = 80;
  static int truth(int row, int column) { return row < 10 ? 1 : column < 30 ? 2 : 3; }
  // Errors lie along the borders and at random.
  static int mapped(int row, int column) {
    RandomStream random(1, row, column, "error");
    return random.uniform() < 0.15 ? 1 + static_cast<int>(random.below(3)) : truth(row + 2, column + 3);
  }

  Assess() {
    write_raster(folder / "map.tif", {.rows = kSide,
                                      .columns = kSide,
                                      .value = [](int row, int column, int) { return mapped(row, column); },
                                      .transform = kUtmGrid,
                                      .crs = "EPSG:32633"});
  }

  void label(const std::string& file, const std::function<std::string(int, int, int64_t)>& label_at) const {
    const imagery::GdalDataset points(
        GDALOpenEx((folder / file).c_str(), GDAL_OF_VECTOR | GDAL_OF_UPDATE, nullptr, nullptr, nullptr));
    OGRLayerH layer = GDALDatasetGetLayer(points.get(), 0);
    EXPECT_EQ(GDALDatasetStartTransaction(points.get(), 0), OGRERR_NONE);
    for (int64_t number = OGR_L_GetFeatureCount(layer, 1); number > 0; --number) {
      OGRFeatureH feature = OGR_L_GetFeature(layer, number);
      OGRGeometryH point = OGR_F_GetGeometryRef(feature);
      const std::string text = label_at(static_cast<int>((kUtmGrid[3] - OGR_G_GetY(point, 0)) / 10),
                                        static_cast<int>((OGR_G_GetX(point, 0) - kUtmGrid[0]) / 10), number);
      OGR_F_SetFieldString(feature, 0, text.c_str());
      EXPECT_EQ(OGR_L_SetFeature(layer, feature), OGRERR_NONE);
      OGR_F_Destroy(feature);
    }
    EXPECT_EQ(GDALDatasetCommitTransaction(points.get()), OGRERR_NONE);
  }
};

TEST_F(Assess, IntervalsCoverTheTruthAbout95TimesIn100) {
  constexpr int kSamples = 1000;
  const imagery::ClassMap map(folder / "map.tif");
  const ml::Strata strata = ml::measure_strata(map);
  const double pixel = (strata.areas[0] + strata.areas[1] + strata.areas[2]) / (kSide * kSide);
  std::array<std::array<double, 3>, 3> pixels{};
  for (int at = 0; at < kSide * kSide; ++at)
    ++pixels[mapped(at / kSide, at % kSide) - 1][truth(at / kSide, at % kSide) - 1];
  std::map<std::string, int> covered;
  for (int seed = 0; seed < kSamples; ++seed) {
    ml::PointCounts counts(3, std::vector<int64_t>(3));
    for (const auto& point : ml::draw_sample(map, strata, ml::allocate_points(strata.areas, 500), seed)) {
      const auto [row, column] = std::pair(static_cast<int>(point.row), static_cast<int>(point.column));
      ++counts[mapped(row, column) - 1][truth(row, column) - 1];
    }
    const ml::Estimates found = ml::estimate(strata.areas, counts);
    const auto count = [&](const std::string& name, const ml::Estimate& estimate, double real) {
      covered[name] += std::abs(estimate.value - real) <= estimate.margin ? 1 : 0;
    };
    count("accuracy", found.accuracy, (pixels[0][0] + pixels[1][1] + pixels[2][2]) / (kSide * kSide));
    for (int own = 0; own < 3; ++own) {
      const double real = pixels[0][own] + pixels[1][own] + pixels[2][own];
      const std::string name = " of " + std::to_string(own + 1);
      count("area" + name, found.classes[own].area, real * pixel);
      count("user's" + name, found.classes[own].users_accuracy.value(),
            pixels[own][own] / (pixels[own][0] + pixels[own][1] + pixels[own][2]));
      count("producer's" + name, found.classes[own].producers_accuracy.value(), pixels[own][own] / real);
    }
  }
  for (const auto& [name, times] : covered) {
    RecordProperty(name, times);
    EXPECT_NEAR(times, 0.95 * kSamples, 0.03 * kSamples) << name;
  }
}

TEST_F(Assess, GoesFromASampleToAReport) {
  EXPECT_TRUE(
      mentions(succeeds({"assess", "map.tif", "--sample", "p.gpkg", "--points", "2000"}).out, {"class 1", "points"}));
  EXPECT_TRUE(refuses({"assess", "map.tif", "--sample", "p.gpkg"}, 1, {"--overwrite"}));
  folder.write("p.gpkg-wal", "of the points that a GIS had open");
  succeeds({"assess", "map.tif", "--sample", "p.gpkg", "--points", "2000", "--overwrite"});
  EXPECT_FALSE(std::filesystem::exists(folder / "p.gpkg-wal"));
  EXPECT_TRUE(refuses({"assess", "map.tif", "--reference", "p.gpkg"}, 1, {"0 labelled points"}));
  label("p.gpkg", [](int row, int column, int64_t number) {
    return number == 7 ? "" : (number % 2 == 0 ? " Class  " : "") + std::to_string(truth(row, column));
  });
  const Outcome outcome = succeeds({"assess", "map.tif", "--reference", "p.gpkg", "--json"});
  EXPECT_TRUE(mentions(outcome.err, {"1 of the 2000 points have no label"}));
  config::Value first = config::parse_json(outcome.out)["classes"].items()[0];
  EXPECT_NEAR(first["area_m2"]["estimate"].number(), 10 * kSide * 100, 2 * first["area_m2"]["margin"].number());
  EXPECT_LT(first["area_m2"]["margin"].number(), first["area_m2"]["estimate"].number() / 10);
  EXPECT_TRUE(mentions(succeeds({"assess", "map.tif", "--reference", "p.gpkg"}).out, {"producer's accuracy", "95%"}));

  label("p.gpkg", [](int, int, int64_t number) { return number == 3 ? "9" : "1"; });
  EXPECT_TRUE(
      mentions(succeeds({"assess", "map.tif", "--reference", "p.gpkg"}).err, {"point 3", "nowhere on the map"}));
  label("p.gpkg", [](int, int, int64_t) { return "clas 2"; });
  EXPECT_TRUE(refuses({"assess", "map.tif", "--reference", "p.gpkg"}, 1, {"did you mean 'class 2'"}));
  write_raster(folder / "other.tif", {.rows = kSide,
                                      .columns = kSide,
                                      .value = [](int row, int column, int) { return truth(row, column); },
                                      .transform = kUtmGrid,
                                      .crs = "EPSG:32633"});
  EXPECT_TRUE(refuses({"assess", "other.tif", "--reference", "p.gpkg"}, 1, {"drawn from another map"}));
}

TEST_F(Assess, ReadsASpreadsheetsPointsForAMapOfLongCodes) {
  write_raster(folder / "coded.tif", {.rows = 1,
                                      .columns = 4,
                                      .value = [](int, int column, int) { return 1 + column / 2; },
                                      .transform = kUtmGrid,
                                      .crs = "EPSG:32633",
                                      .adjust =
                                          [](GDALDatasetH map) {
                                            GDALRasterBandH band = GDALGetRasterBand(map, 1);
                                            GDALSetMetadataItem(band, "CLASS_1", "3301010101 wheat", nullptr);
                                            GDALSetMetadataItem(band, "CLASS_2", "3302000000", nullptr);
                                          }});
  const std::string points =
      "X;Y;Reference\n500005;3999995;Wheat\n500015;3999995;3301010101.0\n;;\n\n500025;3999995;3302000000\n"
      "500035;3999995;3301010101\n500035;3999995;";
  folder.write("p.csv", points + "N/A\n");
  const Outcome outcome = succeeds({"assess", "coded.tif", "--reference", "p.csv", "--json"});
  EXPECT_TRUE(mentions(outcome.err, {"1 of the 5 points have no label"}));
  EXPECT_NEAR(config::parse_json(outcome.out)["accuracy"]["estimate"].number(), 0.75, 1e-6);
  folder.write("p.csv", points + "-9999\n");
  EXPECT_TRUE(refuses({"assess", "coded.tif", "--reference", "p.csv"}, 1, {"point 8", "-9999"}));
}

TEST_F(Assess, RefusesWhatItCannotAssess) {
  folder.write(
      "far.geojson",
      R"({"type": "Feature", "properties": {"reference": 1}, "geometry": {"type": "Point", "coordinates": [14, 50]}})");
  EXPECT_TRUE(refuses({"assess", "map.tif", "--reference", "far.geojson"}, 1, {"outside the map"}));
  EXPECT_TRUE(refuses({"assess", "map.tif", "--reference", "far.geojson", "--field", "referenc"}, 1, {"'reference'"}));
  EXPECT_TRUE(refuses({"assess", "map.tif", "--reference", "far.geojson", "--seed", "1"}, 2, {"is for --sample"}));
  EXPECT_TRUE(refuses({"assess", "map.tif"}, 2, {"--sample"}));
  EXPECT_TRUE(refuses({"assess", "map.tif", "data.yaml", "--sample", "p.gpkg"}, 2, {"takes no config"}));
  write_raster(folder / "scene.tif", lake_scene());
  EXPECT_TRUE(refuses({"assess", "scene.tif", "--sample", "p.gpkg"}, 1, {"not a map of classes"}));
}

}  // namespace
}  // namespace delta::testing
