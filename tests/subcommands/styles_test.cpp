// The names and colours that a config gives a model, and the styles with which QGIS opens the outputs.
#include "tests/support/styles.h"

#include "base/wording.h"
#include "nasa/load_model.h"
#include "tests/subcommands/mapping_workspace.h"
#include "tests/support/vectors.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

class Styles : public MappingWorkspace {
 protected:
  Styles() { write_raster(folder / "scene.tif", lake_scene()); }

  void save_with(const std::vector<imagery::ClassDeclaration>& classes, const std::string& name = "m.delta") const {
    ml::Model model = threshold_model();
    model.classes = imagery::make_class_table(classes);
    for (size_t index = 0; index < classes.size(); ++index)
      model.classes[index].label_color = classes[index].label_color;
    save_model(model, folder / name);
  }

  static Words with_classes(const std::string& classes) { return {"--set", "dataset.classes=" + classes}; }
  static Words classify(const Words& more = {}) {
    return Words{"classify", "m.delta", "scene.tif", "-o", "map.tif"} + more;
  }

  Texts legend(const char* attribute, const std::string& file = "map.qml") const {
    return attributes_in(contents_of(folder / file), "paletteEntry", attribute);
  }

  static std::string usual_color(const std::string& name) {
    return imagery::format_color(imagery::make_class_table({{1, name}})[0].color);
  }
};

TEST_F(Styles, AMapItsPolygonsAndItsConfidenceEachHaveOne) {
  succeeds(classify({"--polygons", "map.gpkg", "--confidence", "sure.tif", "--probabilities", "odds.tif"}));
  const Texts names = {"land, \"dry\"", "=lac gelé", "007"};
  EXPECT_EQ(legend("value"), (Texts{"10", "80", "90"}));
  EXPECT_EQ(legend("label"), names);
  EXPECT_EQ(legend("color").at(1), "#2050c0");
  const std::string polygons = default_style(folder / "map.gpkg", "map");
  EXPECT_EQ(attributes_in(polygons, "category", "label"), names);
  EXPECT_TRUE(mentions(polygons, {"32,80,192,255"}));
  const Texts stops = attributes_in(contents_of(folder / "sure.qml"), "item", "value");
  EXPECT_NEAR(std::stod(stops.at(0)), 1.0 / 3, 1e-6);
  EXPECT_EQ(stops.back(), "1");
  EXPECT_FALSE(fs::exists(folder / "odds.qml"));

  succeeds(classify({"--overwrite", "--polygons", "map.geojson"}));
  EXPECT_EQ(legend("label"), names);
  EXPECT_EQ(attributes_in(contents_of(folder / "map.qml"), "category", "label"), names);

  succeeds(classify({"--overwrite", "--probabilities", "sure.tif"}));
  EXPECT_FALSE(fs::exists(folder / "sure.qml"));
}

TEST_F(Styles, AUsersOwnIsKeptAndAMissingOneIsMadeAgain) {
  succeeds(classify());
  const std::string ours = contents_of(folder / "map.qml");
  const std::string edited = replace_all(ours, "#2050c0", "#000080");
  folder.write("map.qml", edited);
  EXPECT_TRUE(mentions(succeeds(classify({"--overwrite"})).err, {"map.qml", "your own style"}));
  EXPECT_EQ(contents_of(folder / "map.qml"), edited);

  fs::remove(folder / "map.qml");
  const fs::file_time_type written = fs::last_write_time(folder / "map.tif");
  succeeds(classify({"--skip-existing"}));
  EXPECT_EQ(contents_of(folder / "map.qml"), ours);
  EXPECT_EQ(fs::last_write_time(folder / "map.tif"), written);
}

TEST_F(Styles, NoneIsWrittenThatQgisWouldGiveToTheImage) {
  const Outcome outcome = succeeds({"classify", "m.delta", "scene.tif", "-o", "scene.tiff"});
  EXPECT_TRUE(mentions(outcome.err, {"No 'scene.qml' is written"}));
  EXPECT_FALSE(fs::exists(folder / "scene.qml"));
}

TEST_F(Styles, AConfigsNamesAndColoursReachEveryOutputAndMakeItOutOfDate) {
  const Words command = Words{"classify", "m.delta", "scene.tif", "--skip-existing"} + all_outputs();
  succeeds(command);
  for (const std::string color : {"#0000ff", "#0000aa"}) {
    succeeds(command + with_classes("{10: {}, 80: {name: lake, color: '" + color + "'}, 90: {}}"));
    EXPECT_EQ(legend("color", "out/scene.qml").at(0), "#c8b478");
    EXPECT_EQ(legend("color", "out/scene.qml").at(1), color);
    const imagery::GdalDataset map = imagery::open_raster(folder / "out/scene.tif");
    GDALRasterBandH band = GDALGetRasterBand(map.get(), 1);
    EXPECT_STREQ(GDALGetMetadataItem(band, "CLASS_80", nullptr), "lake");
    EXPECT_EQ(GDALGetColorEntry(GDALGetRasterColorTable(band), kWater)->c3, std::stoi(color.substr(1), nullptr, 16));
  }
  EXPECT_EQ(csv_column("name"), (Words{"land, \"dry\"", "lake", "007"}));
  EXPECT_EQ(query(folder / "out/scene.gpkg", "SELECT DISTINCT name FROM scene WHERE value = 80"), Texts{"lake"});
}

TEST_F(Styles, ColoursThatDeltaChoseFollowNewNamesAndOthersStay) {
  save_with({{10}, {80}, {90}});
  succeeds(classify(with_classes("{10: forest, 80: water, 90: urban}")));
  EXPECT_EQ(legend("color"), (Texts{usual_color("forest"), usual_color("water"), usual_color("urban")}));

  const fs::path earlier = fs::path(DELTA_SOURCE_FOLDER) / "tests/formats/1/model.delta";
  succeeds(Words{"export", earlier, "named.delta"} + with_classes("{10: forest, 80: water}"));
  const imagery::ClassTable classes = ml::load_model(folder / "named.delta").classes;
  EXPECT_EQ(classes, (imagery::ClassTable{{10, "forest", 0x1f77b4}, {80, "water", 0xff7f0e}}));
}

TEST_F(Styles, ANameWithoutAConventionKeepsTheColourOfTheOld) {
  save_with({{10, "herbaceous"}, {80, "water"}, {90, "urban"}});
  succeeds(classify(with_classes("{10: pâturage, 80: {}, 90: {}}")));
  EXPECT_EQ(legend("color").at(0), usual_color("herbaceous"));
}

TEST_F(Styles, AModelThatAnExportRenamedTakesItsOwnLabels) {
  save_with({{10, "land"}, {80, "water"}, {90, "cloud"}});
  succeeds(Words{"export", "m.delta", "once.delta"} + with_classes("{10: {}, 80: pond, 90: {}}"));
  succeeds(Words{"export", "once.delta", "twice.delta"} + with_classes("{10: {}, 80: lake, 90: {}}"));
  write_vectors(folder / "truth.gpkg", {{rectangle(10, 5, 5, 5), "water"}, {rectangle(0, 0, 5, 5), "land"}});
  const Words data = {"--image", "scene.tif", "--label", "truth.gpkg", "--label-field", "class"};
  succeeds(Words{"train", "--init", "twice.delta", "--steps", "1", "-o", "tuned.delta"} + data);
  EXPECT_EQ(ml::load_model(folder / "tuned.delta").classes.size(), 3);
  for (const char* model : {"twice.delta", "tuned.delta"})
    EXPECT_TRUE(mentions(succeeds(Words{"test", model} + data).out, {"lake", "50 labelled pixels"})) << model;
  save_with({{10, "land"}, {80, "lake"}, {90, "cloud"}}, "lake.delta");
  succeeds({"classify", "twice.delta", "scene.tif", "--with", "lake.delta", "-o", "map.tif"});
}

TEST_F(Styles, AModelThatIsTrainedFurtherKeepsItsColours) {
  fs::copy(fs::path(DELTA_SOURCE_FOLDER) / "tests/formats/1", folder / "old", fs::copy_options::recursive);
  succeeds({"train", "old/config.yaml", "--init", "old/model.delta", "--steps", "1", "--output-dir", "tuned"});
  EXPECT_EQ(ml::load_model(folder / "tuned").classes, ml::load_model(folder / "old/model.delta").classes);
}

TEST_F(Styles, AnExportHasTheConfigsNamesAndColours) {
  for (const char* file : {"e.delta", "e.h5", "e.onnx"}) {
    succeeds(Words{"export", "m.delta", file} + with_classes("{10: {}, 80: {name: lake, color: 0xff}, 90: {}}"));
    const imagery::MapClass lake = ml::load_model(folder / file).classes.at(1);
    EXPECT_EQ(lake.name + imagery::format_color(lake.color), "lake#0000ff") << file;
  }
}

TEST_F(Styles, ATestReportsTheNewNamesAndTakesLabelsWithEither) {
  save_with({{10, "land"}, {80, "water"}, {90, "cloud"}});
  write_vectors(folder / "truth.gpkg",
                {{rectangle(10, 5, 5, 5), "water"}, {rectangle(15, 5, 5, 5), "lake"}, {rectangle(0, 0, 5, 5), "land"}});
  const std::string scores =
      succeeds(Words{"test", "m.delta", "--image", "scene.tif", "--label", "truth.gpkg", "--label-field", "class"} +
               with_classes("{10: land, 80: lake, 90: cloud}"))
          .out;
  EXPECT_TRUE(mentions(scores, {"lake", "50", "75 labelled pixels"}));
  EXPECT_FALSE(mentions(scores, {"water"}));
}

TEST_F(Styles, AConfigThatContradictsTheModelIsRefused) {
  save_with({{10, "land", {}, 0xffff00}, {80, "water", {}, 0x0000ff}, {90, "cloud", {}, 0xffffff}});
  const auto fails = [&](const std::string& classes, const std::string& why) {
    return refuses(classify(with_classes(classes)), 1, {why, "10: land, 80: water, 90: cloud"});
  };
  EXPECT_TRUE(fails("{10: Water, 80: land, 90: cloud}", "class 10 'Water', which is the model's class 80"));
  EXPECT_TRUE(fails("{10: {name: lake, color: 0xff}, 80: {}, 90: {}}", "class 80 had in the labels"));
  EXPECT_TRUE(fails("[10, 80, 91]", "no class 91"));
  EXPECT_TRUE(fails("[10, 80]", "leaves out 90"));
  // The new names must not hide that two models differ.
  save_with({{10, "crop"}, {80, "road"}, {90, "snow"}}, "other.delta");
  EXPECT_TRUE(refuses(classify(Words{"--with", "other.delta"} + with_classes("{10: a, 80: b, 90: c}")), 1, {"crop"}));
}

TEST_F(Styles, TheBackgroundNeedNotBeListedAndLongCodesStayInTheNames) {
  save_with({{0, "background"}, {1, "roof"}, {2, "road"}});
  succeeds(classify(with_classes("{1: house, 2: road}")));
  EXPECT_EQ(legend("label"), (Texts{"background", "house", "road"}));

  save_with({{3301010101, "wheat"}, {3301010102}, {3301010103, "rye"}});
  succeeds(classify(with_classes("{3301010101: {}, 3301010102: oats, 3301010103: rye}") + Words{"--overwrite"}));
  EXPECT_EQ(legend("label"), (Texts{"3301010101 wheat", "3301010102 oats", "3301010103 rye"}));
}

TEST_F(Styles, TheSamplesDropDownHasEveryClassAndItsAnswersAreReadBack) {
  save_with({{10, "land"}, {80, "water"}, {90, "cloud"}});
  succeeds(classify());
  succeeds({"assess", "map.tif", "--sample", "points.gpkg", "--points", "20"});
  const std::string style = default_style(folder / "points.gpkg", "sample");
  EXPECT_EQ(attributes_in(style, "renderer-v2", "type"), Texts{"singleSymbol"});
  EXPECT_TRUE(mentions(style, {R"(name="land" value="land")", R"(name="cloud" value="cloud")"}));
  {
    const imagery::GdalDataset points(
        GDALOpenEx((folder / "points.gpkg").c_str(), GDAL_OF_VECTOR | GDAL_OF_UPDATE, nullptr, nullptr, nullptr));
    GDALDatasetExecuteSQL(points.get(), "UPDATE sample SET reference = 'cloud'", nullptr, nullptr);
  }
  EXPECT_TRUE(mentions(succeeds({"assess", "map.tif", "--reference", "points.gpkg"}).out, {"cloud"}));
}

}  // namespace
}  // namespace delta::testing
