// What delta classify writes for one image, through the real program.
#include <cpl_string.h>
#include <fmt/core.h>

#include <numbers>
#include <set>

#include "config/json.h"
#include "formats/model_file.h"
#include "imagery/rasters/raster_info.h"
#include "tests/subcommands/mapping_workspace.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

// A pixel of kUtmGrid, which lies on its zone's central meridian.
constexpr double kPixelArea = 100 / 0.9996 / 0.9996;

class MapOutputs : public MappingWorkspace {
 protected:
  // The map, the probabilities and the confidence are all nodata exactly there, and nothing else counts those pixels.
  void expect_nodata(const std::function<bool(int row, int column)>& is_nodata) const {
    const std::vector<double> map = read_band(folder / "out/scene.tif");
    const std::vector<double> water = read_band(folder / "out/scene_probabilities.tif", 2);
    const std::vector<double> confidence = read_band(folder / "out/scene_confidence.tif");
    int64_t valid = 0;
    for (int pixel = 0; pixel < 40 * 50; ++pixel) {
      const bool expected = is_nodata(pixel / 50, pixel % 50);
      ASSERT_EQ(map.at(pixel) == kNodata, expected) << pixel;
      ASSERT_EQ(std::isnan(water.at(pixel)), expected);
      ASSERT_EQ(std::isnan(confidence.at(pixel)), expected);
      valid += expected ? 0 : 1;
    }
    double covered = 0;
    for (const MapPolygon& polygon : polygons()) covered += OGR_G_Area(polygon.geometry.get());
    EXPECT_EQ(covered, 100 * valid);
    EXPECT_EQ(std::stoi(csv_column("pixels")[0]) + std::stoi(csv_column("pixels")[1]), valid);
  }

  void write_aoi(int left, int right) const {
    folder.write("aoi.geojson",
                 fmt::format(R"({{"type": "Polygon", "crs": {{"type": "name", "properties": {{"name": "EPSG:32633"}}}},
        "coordinates": [[[{0}, 3999900], [{1}, 3999900], [{1}, 3999700], [{0}, 3999700], [{0}, 3999900]]]}})",
                             500'000 + 10 * left, 500'000 + 10 * right));
  }
};

void expect_on_grid_of(const fs::path& image, const fs::path& output) {
  const imagery::RasterInfo expected = imagery::read_raster_info(image);
  const imagery::RasterInfo actual = imagery::read_raster_info(output);
  EXPECT_EQ(actual.size, expected.size) << image;
  EXPECT_EQ(actual.georeference.transform, expected.georeference.transform) << image;
  EXPECT_EQ(actual.georeference.control_points.size(), expected.georeference.control_points.size()) << image;
  EXPECT_EQ(actual.georeference.rpc.empty(), expected.georeference.rpc.empty()) << image;
  EXPECT_EQ(actual.georeference.crs.empty(), expected.georeference.crs.empty()) << image;
  EXPECT_TRUE(have_same_crs(expected.georeference, actual.georeference)) << image;
}

// DELTA_RIO is rio-cogeo's program. It tells its verdict only in words.
void expect_valid_cog_if_rio_is_there(const fs::path& raster) {
  if (std::getenv("DELTA_RIO") == nullptr) return;
  const std::string command =
      fmt::format("\"$DELTA_RIO\" cogeo validate '{}' 2>&1 | grep -q 'is a valid'", raster.string());
  EXPECT_EQ(std::system(command.c_str()), 0) << raster;
}

TEST_F(MapOutputs, NamesOfClassesAndFilesStayTextInXmlAndSql) {
  const std::string name = R"(</Category><b>l'eau & "ice"]]>'); DROP TABLE gpkg_contents; --)";
  const std::string stem = R"(it's <a> & "b"; --)";
  ml::Model model = threshold_model();
  model.classes[1].name = name;
  save_model(model, folder / "m.delta");
  write_raster(folder / (stem + ".tif"), lake_scene());
  succeeds(Words{"classify", "m.delta", stem + ".tif"} + all_outputs());

  const imagery::GdalDataset map(GDALOpen((folder / "out" / (stem + ".tif")).c_str(), GA_ReadOnly));
  GDALRasterBandH band = GDALGetRasterBand(map.get(), 1);
  // In this order: GDAL reads the sidecar when asked for the table, and not when asked for the categories.
  EXPECT_EQ(GDALRATGetValueAsString(GDALGetDefaultRAT(band), 1, 1), name);
  EXPECT_EQ(CSLGetField(GDALGetRasterCategoryNames(band), kWater), name);
  EXPECT_EQ(std::ranges::count(read_polygons(folder / "out" / (stem + ".gpkg")), name, &MapPolygon::name), 2);
  EXPECT_EQ(csv_column("name").at(1), name);
  EXPECT_EQ(csv_column("image").at(1), stem + ".tif");
}

TEST_F(MapOutputs, AQuicklookTellsNamesOfOtherScriptsApart) {
  std::set<std::vector<double>> pictures;
  for (const char* name : {"вода", "леса", "νερό", "مياه", "????"}) {
    auto model = threshold_model();
    model.classes[1].name = name;
    save_model(model, folder / "m.delta");
    map_all(lake_scene());
    EXPECT_TRUE(pictures.insert(read_band(folder / "out/scene_quicklook.png")).second) << name;
  }
}

TEST_F(MapOutputs, AllAgreeWithTheSceneWhateverTheTiles) {
  const Outcome outcome = map_all(lake_scene(), {"--tile-size", "7"});
  EXPECT_TRUE(
      outcome.out.starts_with("out/scene.tif\nout/scene_probabilities.tif\nout/scene_confidence.tif\n"
                              "out/scene.gpkg\nout/scene_quicklook.png\nout/areas.csv\n\n"));
  EXPECT_TRUE(mentions(outcome.out, {"area, ha", "1,799", "18.00", "2.01", "20.02"}));
  EXPECT_EQ(names_in(folder / "out").size(), 9);
  EXPECT_NEAR(read_band(folder / "out/scene_confidence.tif")[10 * 50 + 5], confidence_for(7), 1e-6);

  const std::vector<MapPolygon> found = polygons();
  ASSERT_EQ(found.size(), 3);
  EXPECT_EQ(OGR_G_GetGeometryCount(found[0].geometry.get()), 3);
  const MapPolygon& lake = found[1];
  EXPECT_EQ(std::tuple(lake.value, lake.name, lake.pixels), std::tuple(kWater, "=lac gelé", 200));
  EXPECT_NEAR(lake.area.value(), 200 * kPixelArea, 0.01);
  EXPECT_NEAR(lake.confidence.value(), confidence_for(7), 1e-4);
  EXPECT_EQ(std::pair(lake.bounds().MinX, lake.bounds().MaxY), std::pair(500'050.0, 3'999'900.0));

  EXPECT_EQ(csv_column("name"), (Words{"land, \"dry\"", "'=lac gelé", "007"}));
  EXPECT_EQ(csv_column("pixels"), (Words{"1799", "201", "0"}));
  const imagery::GdalDataset map = imagery::open_raster(folder / "out/scene.tif");
  GDALRasterAttributeTableH table = GDALGetDefaultRAT(GDALGetRasterBand(map.get(), 1));
  EXPECT_EQ(GDALRATGetValueAsInt(table, 1, GDALRATGetColOfUsage(table, GFU_PixelCount)), 201);
  EXPECT_NEAR(GDALRATGetValueAsDouble(table, 1, 6), 201 * kPixelArea, 0.01);

  // Each pixel is 20 x 20 in the picture.
  const int64_t width = imagery::read_raster_info(folder / "out/scene_quicklook.png").size.columns;
  const std::vector<double> blue = read_band(folder / "out/scene_quicklook.png", 3);
  EXPECT_EQ(blue.at(200 * width + 99), 0x78);
  EXPECT_EQ(blue.at(200 * width + 100), 0xc0);
}

TEST_F(MapOutputs, APolygonsConfidenceIsTheMeanOfItsPixels) {
  map_all({.rows = 1, .columns = 4, .value = [](int, int column, int) { return column == 0 ? 6 : 9; }});
  EXPECT_NEAR(polygons().at(0).confidence.value(), (confidence_for(6) + 3 * confidence_for(9)) / 4, 1e-4);
}

TEST_F(MapOutputs, ABinaryScoreHasAConfidenceAndOtherTargetsHaveNone) {
  ml::Model model = threshold_model();
  model.network = ml::read_layers(config::parse_yaml(
      "[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 1, kernel_size: 1, activation: sigmoid, name: head}]"));
  model.weights = {{"head/kernel", {{1, 1, 1, 1}, {2}}}, {"head/bias", {{1}, {0}}}};
  model.output = {ml::classes_task(), false, {{0}, {1}, {}}};
  save_model(model, folder / "m.delta");
  map_all(lake_scene());
  EXPECT_NEAR(read_band(folder / "out/scene_confidence.tif")[0], confidence_for(2), 1e-6);
  EXPECT_NEAR(polygons().at(1).confidence.value(), confidence_for(7), 1e-4);

  model.output.targets[2] = {0.5};
  save_model(model, folder / "m.delta");
  EXPECT_TRUE(
      refuses({"classify", "m.delta", "scene.tif", "--confidence", "c.tif"}, 1, {"--confidence", "probabilities"}));
  succeeds({"classify", "m.delta", "scene.tif", "--polygons", "p.geojson"});
  EXPECT_FALSE(read_polygons(folder / "p.geojson").at(0).confidence);
}

TEST_F(MapOutputs, TheMinimumAreaChangesTheMapThePolygonsAndTheTableButNotTheProbabilities) {
  for (const char* area : {"2px", "101m2", "2 ha"}) {
    map_all(lake_scene(), {"--min-area", area, "--tile-size", "7"});
    EXPECT_EQ(read_band(folder / "out/scene.tif")[30 * 50 + 40], kLand) << area;
    EXPECT_GT(read_band(folder / "out/scene_probabilities.tif", 2)[30 * 50 + 40], 0.9);
    EXPECT_EQ(polygons().size(), 2);
    EXPECT_EQ(csv_column("pixels"), (Words{"1800", "200", "0"}));
  }
  map_all(lake_scene(), {"--min-area", "0.021km2"});
  EXPECT_EQ(polygons().size(), 1);
}

TEST_F(MapOutputs, SimplifyingTakesAGroundLength) {
  RasterRecipe shore = lake_scene();
  shore.value = [](int row, int column, int) { return column > row + 3 ? 7 : 2; };
  const auto corners = [&](const char* length) {
    map_all(shore, {"--simplify", length});
    return OGR_G_GetPointCount(OGR_G_GetGeometryRef(polygons().at(0).geometry.get(), 0));
  };
  EXPECT_GT(corners("1m"), 80);
  EXPECT_LT(corners("10m"), 8);
}

TEST_F(MapOutputs, GeoJsonIsInDegreesAndIsCutAtTheAntimeridian) {
  write_raster(folder / "scene.tif", lake_scene());
  succeeds({"classify", "m.delta", "scene.tif", "--polygons", "p.geojson"});
  const MapPolygon lake = read_polygons(folder / "p.geojson").at(1);
  EXPECT_EQ(lake.name, "=lac gelé");
  EXPECT_NEAR(lake.bounds().MinX, 15.000556, 1e-6);
  EXPECT_NEAR(lake.bounds().MaxY, 36.14382, 1e-5);
  EXPECT_NEAR(lake.area.value(), 200 * kPixelArea, 0.01);

  RasterRecipe pacific = lake_scene();
  pacific.crs = "EPSG:32660";
  pacific.transform = {833'800, 10, 0, 1000, 0, -10};
  write_raster(folder / "pacific.tif", pacific);
  succeeds({"classify", "m.delta", "pacific.tif", "--polygons", "out", "--polygon-format", "geojson"});
  const MapPolygon cut = read_polygons(folder / "out/pacific.geojson").at(1);
  EXPECT_EQ(OGR_G_GetGeometryType(cut.geometry.get()), wkbMultiPolygon);
  EXPECT_TRUE(OGR_G_IsValid(cut.geometry.get()));
  EXPECT_NEAR(OGR_G_Area(cut.geometry.get()) * 111'320 * 110'574, cut.area.value(), 5);
}

TEST_F(MapOutputs, ACollarIsNodataInEveryOutputHoweverItIsMarked) {
  const auto in_collar = [](int row, int column) { return row + column < 25; };
  const auto collared = [&](double collar) {
    RasterRecipe scene = lake_scene();
    scene.value = [=, inner = scene.value](int row, int column, int) {
      return in_collar(row, column) ? collar : inner(row, column, 0);
    };
    return scene;
  };
  std::vector<RasterRecipe> scenes = {collared(0), collared(NAN), collared(8)};
  scenes[0].nodata = 0;
  scenes[2].adjust = [&](GDALDatasetH dataset) {
    std::vector<uint8_t> mask;
    for (int pixel = 0; pixel < 40 * 50; ++pixel) mask.push_back(in_collar(pixel / 50, pixel % 50) ? 0 : 255);
    GDALCreateDatasetMaskBand(dataset, GMF_PER_DATASET);
    ASSERT_EQ(GDALRasterIO(GDALGetMaskBand(GDALGetRasterBand(dataset, 1)), GF_Write, 0, 0, 50, 40, mask.data(), 50, 40,
                           GDT_Byte, 0, 0),
              CE_None);
  };
  std::set<std::string> tables;
  for (const RasterRecipe& scene : scenes) {
    map_all(scene, {"--min-area", "4px", "--simplify", "2px"});
    expect_nodata(in_collar);
    EXPECT_EQ(read_band(folder / "out/scene_quicklook.png")[0], 0xb0);
    tables.insert(contents_of(folder / "out/areas.csv"));
  }
  EXPECT_EQ(tables.size(), 1);
}

TEST_F(MapOutputs, OutsideTheAreaOfInterestIsNodataButServesAsContext) {
  ml::Model model = threshold_model();
  model.network = ml::read_layers(config::parse_yaml(
      "[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 3, kernel_size: 3, padding: same, name: head}]"));
  model.weights["head/kernel"] = {{3, 3, 1, 3}, std::vector<float>(27)};
  for (int tap = 0; tap < 9; ++tap) model.weights["head/kernel"].values[3 * tap + 1] = 0.3F;
  save_model(model, folder / "m.delta");
  map_all(lake_scene());
  const std::vector<double> whole = read_band(folder / "out/scene_probabilities.tif", 2);

  write_aoi(12, 30);
  EXPECT_TRUE(mentions(map_all(lake_scene(), {"--aoi", "aoi.geojson", "--tile-size", "25", "-v"}).err, {"4 tiles"}));
  expect_nodata([](int row, int column) { return row < 10 || row >= 30 || column < 12 || column >= 30; });
  const std::vector<double> part = read_band(folder / "out/scene_probabilities.tif", 2);
  for (size_t pixel = 0; pixel < part.size(); ++pixel) ASSERT_FALSE(std::abs(part[pixel] - whole[pixel]) > 1e-5);

  write_aoi(2, 8);
  EXPECT_TRUE(mentions(map_all(lake_scene(), {"--aoi", "aoi.geojson", "--tile-size", "25", "-v"}).err, {"2 tiles"}));
  write_aoi(200, 300);
  EXPECT_TRUE(refuses({"classify", "m.delta", "scene.tif", "--aoi", "aoi.geojson"}, 1, {"aoi.geojson", "scene.tif"}));
}

TEST_F(MapOutputs, OneLakeHasOneAreaInDegreesFeetWebMercatorAndUtm) {
  // A circle of 500 m about 74 W, 41 N, where a degree is 84,135 m by 111,054 m.
  for (const auto& [crs, pixel] : {std::pair{"EPSG:4326", 1e-4},
                                   {"EPSG:2263", 30},
                                   {"EPSG:3857", 12},
                                   {"EPSG:32618", 10},
                                   {"+proj=laea +lat_0=12 +lon_0=-60 +datum=WGS84", 10}}) {
    const std::unique_ptr<void, decltype(&OSRRelease)> grid(OSRNewSpatialReference(nullptr), OSRRelease);
    const std::unique_ptr<void, decltype(&OSRRelease)> degrees(OSRNewSpatialReference(SRS_WKT_WGS84_LAT_LONG),
                                                               OSRRelease);
    OSRSetFromUserInput(grid.get(), crs);
    for (void* each : {grid.get(), degrees.get()}) OSRSetAxisMappingStrategy(each, OAMS_TRADITIONAL_GIS_ORDER);
    const Geometry forward(OCTNewCoordinateTransformation(degrees.get(), grid.get()),
                           OCTDestroyCoordinateTransformation);
    const Geometry back(OCTNewCoordinateTransformation(grid.get(), degrees.get()), OCTDestroyCoordinateTransformation);
    double x = -74;
    double y = 41;
    OCTTransform(forward.get(), 1, &x, &y, nullptr);
    const std::array<double, 6> t{x - 70 * pixel, pixel, 0, y + 70 * pixel, 0, -pixel};
    const auto value = [&](int row, int column, int) {
      double longitude = t[0] + (column + 0.5) * t[1];
      double latitude = t[3] + (row + 0.5) * t[5];
      OCTTransform(back.get(), 1, &longitude, &latitude, nullptr);
      return std::hypot((longitude + 74) * 84'135, (latitude - 41) * 111'054) < 500 ? 7 : 2;
    };
    map_all({.rows = 140, .columns = 140, .value = value, .transform = t, .crs = crs});
    const double area = std::stod(csv_column("area_m2").at(1));
    EXPECT_NEAR(area / (std::numbers::pi * 500 * 500), 1, 0.003) << crs;
    EXPECT_NEAR(polygons().at(1).area.value(), area, 0.01) << crs;
    EXPECT_TRUE(OSRIsSame(OGR_G_GetSpatialReference(polygons()[1].geometry.get()), grid.get())) << crs;
    expect_on_grid_of(folder / "scene.tif", folder / "out/scene_confidence.tif");
  }
}

TEST_F(MapOutputs, RotatedSouthUpAndControlPointGridsAreKeptAndMeasured) {
  std::vector<RasterRecipe> scenes(3, lake_scene());
  scenes[0].transform = {500'000, 8, 3, 4'000'000, 6, -4};
  scenes[1].transform = {500'000, 5, 0, 4'000'000, 0, 10};
  scenes[2].transform.reset();
  scenes[2].crs.clear();
  scenes[2].adjust = [](GDALDatasetH dataset) {
    char text[] = "";
    const GDAL_GCP points[] = {{text, text, 0, 0, 500'000, 4e6, 0},
                               {text, text, 50, 0, 500'250, 4e6, 0},
                               {text, text, 0, 40, 500'000, 4e6 - 400, 0}};
    GDALSetGCPs(dataset, 3, points, imagery::north_up_grid(32633, 0, 0, 1).crs.c_str());
  };
  const double top_of_pond[] = {4e6 + 41 * 6 - 30 * 4, 4e6 + 310, 4e6 - 300};
  for (size_t index = 0; index < scenes.size(); ++index) {
    map_all(scenes[index]);
    for (const char* output : {"scene.tif", "scene_probabilities.tif", "scene_confidence.tif"}) {
      expect_on_grid_of(folder / "scene.tif", folder / "out" / output);
    }
    EXPECT_NEAR(polygons().at(1).area.value(), 200 * kPixelArea / 2, 0.01);
    EXPECT_NEAR(polygons().at(2).bounds().MaxY, top_of_pond[index], 1e-3);
  }
}

TEST_F(MapOutputs, WithoutGeoreferencingAllIsInPixels) {
  RasterRecipe scene = lake_scene();
  scene.transform.reset();
  scene.crs.clear();
  EXPECT_FALSE(mentions(map_all(scene).out, {"area,"}));
  EXPECT_EQ(csv_column("area_m2"), Words(3));
  EXPECT_FALSE(polygons().at(1).area);
  EXPECT_EQ(polygons().at(1).bounds().MinX, 5);
  EXPECT_FALSE(OSRIsGeographic(OGR_G_GetSpatialReference(polygons()[1].geometry.get())));
  EXPECT_TRUE(refuses({"classify", "m.delta", "scene.tif", "--min-area", "1ha"}, 1, {"scene.tif", "--min-area 4px"}));
}

TEST_F(MapOutputs, BandsAreTakenByNameInTheirDeclaredUnits) {
  save_model(threshold_model({"R", "G", "B", "NIR"}), folder / "m.delta");
  RasterRecipe scene = lake_scene();
  scene.bands = 4;
  scene.band_names = {"B", "G", "R", "NIR"};
  scene.value = [inner = scene.value](int row, int column, int band) {
    return (band == 2 ? inner(row, column, 0) : 6 + row % 2) / 1e4;
  };
  EXPECT_TRUE(mentions(map_all(scene).err, {"warning", "far from the range"}));
  scene.adjust = [](GDALDatasetH dataset) {
    for (int band = 1; band <= 4; ++band) GDALSetRasterScale(GDALGetRasterBand(dataset, band), 1e4);
  };
  EXPECT_FALSE(mentions(map_all(scene).err, {"warning"}));
  EXPECT_EQ(csv_column("pixels"), (Words{"1799", "201", "0"}));

  fs::remove_all(folder / "out");
  write_raster(folder / "rgb.tif", {.bands = 3, .band_names = {"R", "G", "B"}});
  EXPECT_TRUE(refuses(Words{"classify", "m.delta", "rgb.tif"} + all_outputs(), 1, {"NIR is missing"}));
}

TEST_F(MapOutputs, AConstantPredictionIsOnePolygonAndIsScoredAsCollapsed) {
  map_all({.rows = 50, .columns = 50, .value = [](int row, int, int) { return 2 + row % 2; }});
  EXPECT_EQ(polygons().size(), 1);
  EXPECT_EQ(csv_column("share"), (Words{"1.000000", "0.000000", "0.000000"}));
  write_raster(folder / "truth.tif",
               {.rows = 50, .columns = 50, .value = [](int row, int, int) { return row == 0 ? kWater : kLand; }});
  const Outcome outcome = succeeds({"test", "m.delta", "--image", "scene.tif", "--label", "truth.tif", "--json"});
  config::Value scores = config::parse_json(outcome.out);
  EXPECT_EQ(scores["classes"].items()[1].find("iou")->number(), 0);
  EXPECT_TRUE(scores["classes"].items()[2].find("iou")->is_null());
  EXPECT_TRUE(mentions(outcome.err, {"warning", "collapsed"}));
}

TEST_F(MapOutputs, OptionsThatCannotBeServedAreRefused) {
  write_raster(folder / "scene.tif", lake_scene());
  const Words classify = {"classify", "m.delta", "scene.tif"};
  EXPECT_TRUE(refuses(classify + Words{"--simplify", "1px"}, 2, {"--polygons"}));
  EXPECT_TRUE(refuses(classify + Words{"--min-area", "20"}, 2, {"0.5ha", "unit"}));
  EXPECT_TRUE(refuses(classify + Words{"--min-area", "5000km2"}, 1, {"at most"}));
  EXPECT_TRUE(refuses(classify + Words{"--polygons", "p.shp"}, 2, {"p.shp", ".gpkg"}));
  EXPECT_TRUE(refuses(classify + Words{"--polygons", "p.gpkg", "--polygon-format", "geojson"}, 2, {"contradicts"}));
  EXPECT_TRUE(refuses(classify + Words{"--quicklook", "q.jpg"}, 2, {".png"}));
  EXPECT_TRUE(refuses(classify + Words{"--areas", "areas"}, 2, {".csv"}));
  EXPECT_TRUE(refuses(classify + Words{"--outdir", "out", "--min-area", "2px"}, 2, {"NASA DELTA", "-o"}));
  write_aoi(2, 8);
  EXPECT_TRUE(refuses(classify + Words{"--aoi", "aoi.geojson", "--polygons", "aoi.geojson", "--overwrite"}, 1,
                      {"is an input"}));

  ml::Model autoencoder = threshold_model({"a", "b", "c"});
  autoencoder.classes.clear();
  autoencoder.output = {ml::reconstruction_task(), false};
  save_model(autoencoder, folder / "m.delta");
  for (const Words& option : {Words{"--confidence", "out"},
                              {"--polygons", "out"},
                              {"--quicklook", "out"},
                              {"--areas", "a.csv"},
                              {"--min-area", "2px"}}) {
    EXPECT_TRUE(refuses(classify + option, 1, {option[0], "autoencoder"}));
  }
}

TEST_F(MapOutputs, EachFlagHasAKeyThatOnlyEvaluateReads) {
  write_raster(folder / "scene.tif", lake_scene());
  write_aoi(0, 45);
  folder.write(
      "job.yaml",
      "evaluate: {images: scene.tif, output: out, confidence: out, polygons: out, polygon_format: gpkg, min_area: 2px,"
      " simplify: 1px, areas: out/areas.csv, quicklook: out, aoi: aoi.geojson, skip_existing: true}");
  succeeds({"classify", "m.delta", "scene.tif", "job.yaml"});
  EXPECT_FALSE(fs::exists(folder / "out"));
  succeeds({"evaluate", "m.delta", "job.yaml"});
  EXPECT_EQ(csv_column("pixels"), (Words{"700", "200", "0"}));
  EXPECT_EQ(names_in(folder / "out").size(), 8);
  EXPECT_TRUE(mentions(succeeds({"evaluate", "m.delta", "job.yaml"}).err, {"1 up to date"}));
}

TEST_F(MapOutputs, RioAcceptsEveryRasterAsACog) {
  if (std::getenv("DELTA_RIO") == nullptr) GTEST_SKIP() << "DELTA_RIO is not set";
  RasterRecipe scene = lake_scene();
  scene.rows = 1100;
  scene.columns = 2100;
  // With this nodata, the first blocks of each file are left out; without it, none is.
  for (const double nodata : {0, 2}) {
    scene.nodata = nodata;
    scene.value = [](int row, int column, int) { return row > 600 && column > 600 ? 6 + row * column % 3 : 2; };
    map_all(scene);
    for (const char* name : {"scene.tif", "scene_probabilities.tif", "scene_confidence.tif"})
      expect_valid_cog_if_rio_is_there(folder / "out" / name);
  }
}

TEST_F(MapOutputs, EveryRealRasterGivesACogOnItsOwnGrid) {
  if (real_data().empty()) GTEST_SKIP() << "DELTA_TEST_DATA is not set";
  ml::Model model = threshold_model();
  model.inputs.file_bands = 0;
  save_model(model, folder / "m.delta");
  int mapped = 0;
  for (const fs::path image : fs::directory_iterator(real_data() / "rasters")) {
    if (image.extension() == ".hdr" || image.extension() == ".wld" || image.extension() == ".nc") continue;
    const fs::path map = folder / "map.tif";
    succeeds({"classify", "m.delta", image, "-o", map, "--polygons", "p.gpkg", "--min-area", "9px", "--simplify", "1px",
              "--overwrite", "--unfamiliar", "map"});
    expect_on_grid_of(image, map);
    SCOPED_TRACE(image);
    expect_valid_cog_if_rio_is_there(map);
    EXPECT_STREQ(GDALGetMetadataItem(imagery::open_raster(map).get(), "LAYOUT", "IMAGE_STRUCTURE"), "COG") << image;
    for (const MapPolygon& polygon : read_polygons(folder / "p.gpkg"))
      ASSERT_TRUE(OGR_G_IsValid(polygon.geometry.get())) << image;
    ++mapped;
  }
  EXPECT_GE(mapped, 16);
}

}  // namespace
}  // namespace delta::testing
