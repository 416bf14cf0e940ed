#include <cmath>
#include <numbers>

#include "imagery/labels/placed_labels.h"
#include "imagery/rasters/raster_cache.h"
#include "tests/ml/data/labelled_ground.h"
#include "tests/support/file_server.h"

namespace delta::ml {
namespace {

using namespace testing;
using Words = std::vector<std::string>;

const Words kInDegrees{"-s_srs", kUtm, "-t_srs", "EPSG:4326"};
const std::vector<FeatureRecipe> kSquare{{rectangle(1, 1, 2, 3)}};
const Picture kBurntSquare{"000000", "011100", "011100", "000000"};

class VectorLabels : public LabelledGround {
 protected:
  VectorLabels() { add_image("a", image_at(0, 0, 4, 6)); }
};

TEST_F(VectorLabels, OneSquareBurnsAlikeInEveryFormatAndCrs) {
  for (const char* name : {"a.gpkg", "b.shp", "c.geojson", "d.fgb", "e.gml", "f.shp.zip"}) {
    for (const Words& crs : {Words{"-a_srs", kUtm}, kInDegrees, Words{"-s_srs", kUtm, "-t_srs", "EPSG:3035"}}) {
      const ScratchFolder place;
      use(write_vectors(place / name, kSquare, crs));
      std::filesystem::remove(place / "e.xsd");
      const Words before = names_in(place.path());
      EXPECT_EQ(picture_of(survey()), kBurntSquare) << name << " in " << crs.back();
      EXPECT_EQ(names_in(place.path()), before);
    }
  }
  use_features(kSquare);
  EXPECT_EQ(classes_of(survey()), "0=background 1=fields ");
}

TEST_F(VectorLabels, FeaturesInTheWrongPlaceAreRefusedWithBothExtents) {
  use(write_vectors(folder / "utm.geojson", kSquare, {}));
  EXPECT_TRUE(refuses({"x 500010 to 500040", "in WGS 84,", "x 500000 to 500060", "UTM zone 33N", "labels.crs"}));
  vectors.crs = kUtm;
  EXPECT_EQ(picture_of(survey()), kBurntSquare);
  vectors.crs = "EPSG:33";
  EXPECT_TRUE(refuses({"labels.crs is 'EPSG:33'"}));
  vectors.crs = "";
  use(write_vectors(folder / "swapped.geojson", {{"POLYGON ((36.14 14.9,36.15 14.9,36.15 15.1,36.14 14.9))"}}, {}));
  EXPECT_TRUE(refuses({"swapped"}));
}

TEST_F(VectorLabels, AFileWithoutACrsIsInTheImages) {
  for (const char* name : {"a.shp", "a.gpkg"}) {
    use(write_vectors(folder / name, kSquare, {}));
    EXPECT_EQ(picture_of(survey()), kBurntSquare);
    EXPECT_TRUE(mentions(log.text(), {name + std::string("' has no CRS")}));
  }
}

TEST_F(VectorLabels, AZipMayHoldItsShapefileInAFolder) {
  write_vectors(folder / "plain/fields.shp", kSquare);
  for (const std::string& name : names_in(folder / "plain")) {
    const std::string member = "/vsizip/" + (folder / "download.zip/survey 2024" / name).string();
    ASSERT_EQ(CPLCopyFile(member.c_str(), (folder / "plain" / name).c_str()), 0);
  }
  for (const char* named : {"download.zip", "plain", "plain/*"}) {
    use(folder / named);
    EXPECT_EQ(picture_of(survey()), kBurntSquare) << named;
  }
}

TEST_F(VectorLabels, AUrlIsReadAndItsSignatureIsNotShown) {
  for (const char* name : {"a.geojson", "a.gpkg", "a.fgb", "a.shp.zip"}) {
    write_vectors(folder / name, kSquare);
    const FileServer server(folder.path(), "?sig=secret");
    use(server.url(name));
    EXPECT_EQ(picture_of(survey()), kBurntSquare) << name;
  }
  EXPECT_FALSE(mentions(log.text(), {"secret"}));
}

TEST_F(VectorLabels, BadFeaturesAreRepairedOrListedAndHolesAreHonoured) {
  add_image("a", image_at(0, 0, 4, 12));
  const std::string bow_tie =
      fmt::format("POLYGON (({0},{1},{2},{3},{0}))", corner(0, 3), corner(3, 8), corner(0, 8), corner(3, 3));
  use_features({{"POLYGON (" + ring(0, 0, 3, 3) + "," + ring(1, 1, 1, 1) + ")"},
                {bow_tie},
                {""},
                {rectangle(2, 9, 2, 2)},
                {rectangle(0, 10, 3, 2), ""}});
  vectors.field = "class";
  EXPECT_EQ(picture_of(survey()), (Picture{"1111000100..", "1011111100..", "11110001011.", "000000000110"}));
  EXPECT_TRUE(
      mentions(log.text(), {"repaired: id 2 in", "left out: id 3 in", "in 'class' can give no label: id 5 in"}));
}

TEST_F(VectorLabels, PartsCurvesAndHeightsAreRead) {
  add_image("a", image_at(0, 0, 5, 12));
  use_features({{"MULTIPOLYGON ((" + ring(0, 0, 2, 2) + "),(" + ring(1, 1, 2, 2) + "))"},
                {fmt::format("CURVEPOLYGON (CIRCULARSTRING ({0},{1},{0}))", corner(2.5, 4.2), corner(2.5, 8.8))},
                {fmt::format("GEOMETRYCOLLECTION Z (POLYGON Z (({0} 9,{1} 9,{2} 9,{0} 9)))", corner(0, 9.9),
                             corner(0, 12), corner(2.1, 12))}});
  EXPECT_EQ(picture_of(survey()),
            (Picture{"110001110011", "111011111001", "011011111000", "000011111000", "000001110000"}));
}

TEST_F(VectorLabels, BuffersAreMetresOnTheGroundInAnyCrs) {
  add_image("a", image_at(0, 0, 5, 12));
  const std::vector<FeatureRecipe> features{{"POINT (" + corner(2.5, 2.5) + ")"},
                                            {"LINESTRING (" + corner(-9, 7.5) + "," + corner(19, 7.5) + ")"},
                                            {rectangle(0, 11, 1, 1)}};
  use_features(features);
  EXPECT_EQ(picture_of(survey()),
            (Picture{"000000010001", "000000010000", "001000010000", "000000010000", "000000010000"}));
  EXPECT_TRUE(mentions(log.text(), {"2 lines and points one pixel wide [labels.buffer]"}));
  vectors.buffer = 21;
  for (const char* crs : {kUtm, "EPSG:4326", "EPSG:3857", "+proj=utm +zone=33 +datum=WGS84 +units=ft"}) {
    use(write_vectors(folder / "thin.gpkg", features, {"-s_srs", kUtm, "-t_srs", crs}));
    EXPECT_EQ(picture_of(survey()),
              (Picture{"001001111101", "011101111100", "111111111100", "011101111100", "001001111100"}))
        << crs;
  }
}

TEST_F(VectorLabels, ANegativeBufferShrinksPolygonsAndAPositiveOneIsSaidNotToGrowThem) {
  use_features({{rectangle(0, 0, 4, 5)}});
  vectors.buffer = -10;
  EXPECT_EQ(picture_of(survey()), (Picture{".....0", ".111.0", ".111.0", ".....0"}));
  vectors.buffer = 10;
  EXPECT_EQ(picture_of(survey())[0], "111110");
  EXPECT_TRUE(mentions(log.text(), {"labels.buffer has no effect"}));
}

TEST_F(VectorLabels, NamesAreNumberedInSortedOrderAndLaterFeaturesLieOnTop) {
  use_features({{rectangle(0, 0, 4, 3), "water"}, {rectangle(0, 2, 4, 2), "crop"}, {rectangle(0, 5, 4, 1), "cloud"}});
  vectors.field = "class";
  EXPECT_EQ(picture_of(survey())[0], "3322.1");
  settings.labels.ignored_names = {"cloud"};
  settings.labels.background = "bare";
  EXPECT_EQ(picture_of(survey())[0], "22110.");
  EXPECT_EQ(classes_of(survey()), "0=bare 1=crop 2=water ");
  settings.labels.background = "water";
  EXPECT_EQ(picture_of(survey())[0], "22112.");
}

TEST_F(VectorLabels, NamesAreMatchedToDeclaredClassesAndToAModels) {
  use_features({{rectangle(0, 0, 4, 2), "water"}, {rectangle(0, 2, 4, 2), "crop"}, {rectangle(0, 5, 4, 1), "urban"}});
  vectors.field = "class";
  settings.classes = {{4, "Water"}, {7, "crop"}};
  EXPECT_TRUE(refuses({"fields.gpkg", "'urban' (4 pixels)", "Water, crop"}));
  settings.labels.unknown = imagery::UnknownLabels::ignore;
  const Dataset training = survey();
  EXPECT_EQ(picture_of(training)[0], "4477..");
  settings.classes = {};
  settings.known_classes = training.classes;
  EXPECT_EQ(picture_of(survey())[0], "4477.8");
}

TEST_F(VectorLabels, ComposedAndDecomposedNamesAreOneClassInAnyScript) {
  // Polytonic Greek in two cases, and Devanagari with a nukta.
  const Words names = {"\u1f08\u03b3", "\u03b1\u0313\u03b3", "\u095b", "\u091c\u093c", "\u091c", "\u03b1\u03b3"};
  std::vector<FeatureRecipe> features;
  for (int column = 0; column < 6; ++column) features.push_back({rectangle(0, column, 4, 1), names[column]});
  use_features(features);
  vectors.field = "class";
  EXPECT_EQ(picture_of(survey())[0], "114432");
}

TEST_F(VectorLabels, SpellingsOfANameAreOneClass) {
  const Words names = {"Wheat", "wheat", "Bl\u00e9", "BLE\u0301", "\ubc00", "\u1106\u1175\u11af"};
  std::vector<FeatureRecipe> features;
  for (int column = 0; column < 6; ++column) features.push_back({rectangle(0, column, 4, 1), names[column]});
  use_features(features);
  vectors.field = "class";
  EXPECT_EQ(picture_of(survey())[0], "221133");
  EXPECT_TRUE(mentions(log.text(), {"'wheat' as another spelling of the class 'Wheat'"}));
  settings.classes = {{4, "Wheat"}, {5, "wheat"}, {6, "BL\u00c9"}, {7, "\ubc00"}, {8, "ble"}};
  EXPECT_EQ(picture_of(survey())[0], "456677");
}

TEST_F(VectorLabels, ATestFileOfOneClassDoesNotMakeUpABackground) {
  use_features({{rectangle(0, 0, 4, 2), "water"}, {rectangle(0, 2, 4, 2), "crop"}});
  vectors.field = "class";
  const Dataset training = survey();
  use(write_vectors(folder / "test.gpkg", {{rectangle(0, 4, 4, 2), "water"}}));
  EXPECT_EQ(picture_of(survey_scoring_data(settings, training.inputs, training.classes, "test"))[0], "....22");
}

TEST_F(VectorLabels, NumbersKeepTheirValuesWhateverTheFieldsType) {
  vectors.field = "class";
  for (const char* type : {"Integer", "Real", "String"}) {
    use(write_vectors(folder / "a.gpkg",
                      {{rectangle(0, 0, 4, 2), "8"}, {rectangle(0, 2, 4, 2), "0"}, {rectangle(0, 4, 4, 1), "-1"}},
                      {"-a_srs", kUtm, "-mapFieldType", std::string("Integer=") + type}));
    EXPECT_EQ(picture_of(survey())[0], "8800..") << type;
  }
  use_features({{rectangle(0, 0, 4, 2), "2.0"}, {rectangle(0, 2, 4, 2), "2.5"}});
  EXPECT_TRUE(refuses({"feature 2 of", "2.5", "whole number"}));
  use_features({{rectangle(0, 0, 4, 2), "0"}});
  EXPECT_TRUE(refuses({"fields.gpkg", "labels.background"}));
}

TEST_F(VectorLabels, FeaturesWithoutAFieldAreTheDeclaredClassThatIsNotBackground) {
  use_features(kSquare);
  settings.classes = {{5, "roof"}};
  EXPECT_EQ(classes_of(survey()), "0=background 5=roof ");
  settings.classes = {{1, "roof"}, {2, "background"}};
  EXPECT_EQ(picture_of(survey())[1], "211122");
  settings.labels.background = "roof";
  EXPECT_EQ(picture_of(survey())[1], "122211");
  settings.labels.background = "lawn";
  EXPECT_TRUE(refuses({"'lawn'", "roof, background"}));
  settings.labels.background = "";
  settings.classes = {{1}, {2}, {3}};
  EXPECT_TRUE(refuses({"3 classes", "labels.field"}));
}

TEST_F(VectorLabels, LayerFieldAndFilterAreChosenAndMistakesNamed) {
  const std::vector<FeatureRecipe> features{{rectangle(1, 1, 2, 3), "2024"}, {rectangle(0, 5, 4, 1), "2023"}};
  write_vectors(folder / "a.gpkg", {{rectangle(0, 0, 1, 1)}}, {"-a_srs", kUtm, "-nln", "roads"});
  use(write_vectors(folder / "a.gpkg", features, {"-a_srs", kUtm, "-update", "-nln", "fields"}, "year"));
  EXPECT_TRUE(refuses({"2 layers", "roads", "fields", "labels.layer"}));
  vectors.layer = "field";
  EXPECT_TRUE(refuses({"did you mean 'fields'"}));
  for (const bool as_json : {false, true}) {
    if (as_json) use(write_vectors(folder / "fields.geojson", features, kInDegrees, "year"));
    vectors = {.layer = "fields", .field = "yaer"};
    EXPECT_TRUE(refuses({"no field 'yaer'", "year"}));
    vectors = {.layer = "fields", .where = "yaer = 2024"};
    EXPECT_TRUE(refuses({"cannot filter", "fields are year"}));
    vectors.where = "year = 1999";
    EXPECT_TRUE(refuses({"no usable feature", "labels.where"}));
    vectors.where = "year = 2024";
    EXPECT_EQ(picture_of(survey()), kBurntSquare);
  }
}

TEST_F(VectorLabels, ADamagedFileIsAnErrorAndNotFewerFeatures) {
  const std::vector<FeatureRecipe> many(300, kSquare[0]);
  for (const char* name : {"a.shp", "a.geojson", "a.gpkg", "a.fgb"}) {
    use(write_vectors(folder / name, many));
    std::filesystem::resize_file(folder / name, std::filesystem::file_size(folder / name) * 3 / 4);
    EXPECT_TRUE(refuses({"cannot", name}));
  }
}

TEST_F(VectorLabels, ASceneWithoutFeaturesIsBackgroundIgnoredOrSkipped) {
  add_image("b", image_at(0, 100, 1, 3));
  use_features({{rectangle(0, 0, 4, 2), "1"}, {rectangle(0, 2, 4, 2), "2"}});
  vectors.field = "none";
  EXPECT_EQ(picture_of(survey(), 1), Picture{"000"});
  EXPECT_TRUE(mentions(log.text(), {"No feature lies on 1 of 2 images", "b.tif"}));
  vectors.field = "class";
  EXPECT_EQ(picture_of(survey(), 1), Picture{"..."});
  settings.labels.unpaired = imagery::Unpaired::skip;
  EXPECT_EQ(survey().scenes.size(), 1);
  use(folder.write("none.geojson", R"({"type": "FeatureCollection", "features": []})"));
  EXPECT_TRUE(refuses({"no usable feature", "none.geojson"}));
}

TEST_F(VectorLabels, AFolderOfFilesPairsByNameWithOneTableOfClasses) {
  add_image("b", image_at(0, 0, 1, 6));
  add_image("c", image_at(0, 0, 1, 6));
  write_vectors(folder / "labels/a.geojson", {{rectangle(0, 0, 4, 2), "water"}}, kInDegrees);
  write_vectors(folder / "labels/b.geojson", {{rectangle(0, 1, 4, 2), "crop"}});
  folder.write("labels/c.geojson", R"({"type": "FeatureCollection", "features": []})");
  vectors.field = "class";
  const Dataset dataset = survey();
  EXPECT_EQ(picture_of(dataset, 0)[0] + picture_of(dataset, 1)[0] + picture_of(dataset, 2)[0], "22.....11.........");
  settings.labels.pair_by = imagery::PairBy::place;
  EXPECT_EQ(picture_of(survey(), 2)[0], "211...");
}

TEST_F(VectorLabels, ControlPointsPlaceFeatures) {
  RasterRecipe image = image_at(0, 0, 4, 6);
  image.transform.reset();
  image.adjust = [](GDALDatasetH dataset) {
    std::string no_text;
    std::vector<GDAL_GCP> points;
    // Upside down, as on an ascending orbit.
    for (const double row : {0, 4}) {
      for (const double column : {0, 6}) {
        points.push_back({no_text.data(), no_text.data(), column, row, 500'000 + 10 * column, 3'999'960 + 10 * row, 0});
      }
    }
    GDALSetGCPs(dataset, 4, points.data(), GDALGetProjectionRef(dataset));
  };
  add_image("a", image);
  use(write_vectors(folder / "a.geojson", {{rectangle(0, 1, 1, 3)}}, kInDegrees));
  EXPECT_EQ(picture_of(survey()), (Picture{"000000", "000000", "000000", "011100"}));
}

TEST_F(VectorLabels, AnImageWithoutAPlaceTakesOnlyFeaturesInPixels) {
  add_image("a", {.rows = 4, .columns = 6, .value = image_at(0, 0, 4, 6).value});
  use(write_vectors(folder / "a.geojson", {{"POLYGON ((1 1,4 1,4 3,1 3,1 1))"}}, {}));
  EXPECT_TRUE(refuses({"a.tif' is not georeferenced", "labels.crs: pixels"}));
  vectors.crs = "pixels";
  EXPECT_EQ(picture_of(survey()), kBurntSquare);
  vectors.crs = "";
  use(write_vectors(folder / "a.shp", {{"POLYGON ((1 -1,4 -1,4 -3,1 -3,1 -1))"}}, {}));
  EXPECT_EQ(picture_of(survey()), kBurntSquare);
  add_image("b", {});
  EXPECT_TRUE(refuses({"by place", "not georeferenced"}));
}

TEST_F(VectorLabels, FeaturesMeetAcrossTheAntimeridianAndMayGoRoundTheWorld) {
  RasterRecipe image = image_at(0, 0, 2, 6);
  image.transform = {{819'152, 100, 0, 8'118'000, 0, -100}};  // 180 degrees is near x = 819,452
  image.crs = "EPSG:32760";
  add_image("a", image);
  use(write_vectors(
      folder / "a.geojson",
      {{"POLYGON ((0 -80,180 -80,180 80,0 80,0 -80))", "1"}, {"POLYGON ((-180 -80,0 -80,0 80,-180 80,-180 -80))", "2"}},
      {}));
  vectors.field = "class";
  EXPECT_EQ(picture_of(survey()), (Picture{"111222", "111222"}));
}

// Enough to leave memory and to fill more than one batch of the index.
TEST_F(VectorLabels, ManyFeaturesBurnAsGdalRasterizeBurnsThemThroughAnyWindow) {
  constexpr int kSide = 700;
  std::string star = "POLYGON ((";
  for (int point = 0; point <= 2000; ++point) {
    const double angle = point % 2000 * std::numbers::pi / 1000;
    const double radius = 300 + 140 * std::sin(23 * angle);
    star += corner(350 + radius * std::sin(angle), 350 + radius * std::cos(angle)) + (point < 2000 ? "," : "))");
  }
  std::vector<FeatureRecipe> features{{star, "9"}};
  for (int64_t index = 0; index < 120'000; ++index) {
    features.push_back({rectangle(static_cast<double>(index * 7919 % 70'001) / 100.3,
                                  static_cast<double>(index * 104'729 % 70'003) / 100.3, 1.27, 1.63),
                        std::to_string(1 + index % 5)});
  }
  const std::filesystem::path file = write_vectors(folder / "many.shp", features);
  use(file);
  add_image("a", image_at(0, 0, kSide, kSide));
  RasterRecipe blank = image_at(0, 0, kSide, kSide);
  blank.value = {};
  {
    const imagery::GdalDataset target(GDALOpen(write_raster(folder / "expected.tif", blank).c_str(), GA_Update));
    const imagery::GdalDataset source(GDALOpenEx(file.c_str(), GDAL_OF_VECTOR, nullptr, nullptr, nullptr));
    CPLStringList words(CSLTokenizeString("-a class"));
    GDALRasterizeOptions* options = GDALRasterizeOptionsNew(words.List(), nullptr);
    GDALRasterize(nullptr, target.get(), source.get(), options, nullptr);
    GDALRasterizeOptionsFree(options);
  }
  const std::vector<double> expected = read_band(folder / "expected.tif");
  vectors.field = "class";
  settings.labels.background = "0";
  settings.cache_bytes = 1 << 16;
  const Dataset dataset = survey();
  std::vector<imagery::LabelCode> codes;
  for (const imagery::Window& window : imagery::cut_into_windows({-30, -30, 800, 800}, {331, 203})) {
    dataset.scenes[0].labels->read_codes(window, codes);
    const imagery::Window inside = intersection(window, {0, 0, kSide, kSide});
    ASSERT_EQ(std::ranges::count(codes, imagery::kNoCode), window.area() - inside.area());
    for (int64_t row = inside.row; row < inside.end_row(); ++row) {
      for (int64_t column = inside.column; column < inside.end_column(); ++column) {
        ASSERT_EQ(codes[window.index_of(row, column)], expected[row * kSide + column]) << row << ", " << column;
      }
    }
  }
}

TEST_F(VectorLabels, AFileIsReadOnceForAllSetsAndABlockIsBurntOnce) {
  use_features(kSquare);
  const Dataset training = survey();
  survey_scoring_data(settings, training.inputs, training.classes, "test");
  EXPECT_NE(log.text().find("Read 1 feature"), std::string::npos);
  EXPECT_EQ(log.text().find("Read 1 feature"), log.text().rfind("Read 1 feature"));

  const auto cache = std::make_shared<imagery::RasterCache>(1 << 20);
  const imagery::Burner burner(imagery::read_features({folder / "fields.gpkg"}),
                               imagery::read_raster_info(folder / "images/a.tif"));
  const imagery::BurntLabels labels("", {{burner, std::make_shared<std::vector<int64_t>>(1, 1), 0}}, 0, {4, 6}, cache);
  std::vector<imagery::LabelCode> codes;
  labels.read_codes({0, 0, 2, 2}, codes);
  const int64_t burnt = cache->bytes_decoded();
  labels.read_codes({1, 2, 3, 3}, codes);
  EXPECT_GT(burnt, 0);
  EXPECT_EQ(cache->bytes_decoded(), burnt);
}

TEST_F(VectorLabels, ChiapasBurnsToItsReferenceRaster) {
  if (real_data().empty()) GTEST_SKIP() << "DELTA_TEST_DATA is not set";
  const std::filesystem::path data = real_data() / "chiapas";
  std::vector<int64_t> expected;
  for (const double value : read_band(data / "training_data.gtif"))
    expected.push_back(value == 0 ? -1 : static_cast<int64_t>(value));
  settings.images.selection.files = {data / "LE70220491999322EDC01_stack.gtif"};
  vectors.field = "id";
  for (const char* name : {"training_data.shp", "training_data_epsg4326.gpkg"}) {
    use(data / name);
    EXPECT_TRUE(values_in(survey()) == expected) << name;
  }
}

}  // namespace
}  // namespace delta::ml
