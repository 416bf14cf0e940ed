// delta classify on many images and on vast ones, through the real program.
#include <fmt/core.h>
#include <sys/resource.h>

#include "base/files/unfinished_files.h"
#include "config/json.h"
#include "formats/model_file.h"
#include "imagery/rasters/raster_info.h"
#include "imagery/search/stamp.h"
#include "tests/subcommands/mapping_workspace.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

// While it lives, this process and those that it starts have a lower limit.
class Limit {
 public:
  Limit(int resource, rlim_t value) : resource_(resource) {
    getrlimit(resource_, &before_);
    const rlimit lower{value, before_.rlim_max};
    setrlimit(resource_, &lower);
  }
  ~Limit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

class Batch : public MappingWorkspace {
 protected:
  void SetUp() override {
    MappingWorkspace::SetUp();
    for (const char* name : {"in/a.tif", "in/c.tif"}) write_raster(folder / name, lake_scene());
  }

  static Words batch(const Words& more = {}) { return Words{"classify", "m.delta", "in"} + all_outputs() + more; }

  ::testing::AssertionResult makes_again(int maps, const Words& more = {}) const {
    return mentions(succeeds(batch(Words{"--skip-existing"} + more)).err, {fmt::format("2 images: {} mapped", maps)});
  }
};

TEST_F(Batch, JsonTellsOfFilesFailuresAndAreas) {
  using config::Value;
  succeeds({"classify", "m.delta", "in/a.tif", "-o", "out/a.tif"});
  folder.write("in/b.tif", "not a raster");
  folder.write("maps.yaml", "evaluate: {images: in, output: out, areas: areas.csv, skip_existing: true}");
  const Outcome outcome = run_delta(folder.path(), {"evaluate", "m.delta", "maps.yaml", "--json"});
  EXPECT_EQ(outcome.status, 1);
  Value report = config::parse_json(outcome.out);
  EXPECT_EQ(report["files"], Value::list({"areas.csv"}));
  EXPECT_TRUE(report["scores"].is_null());
  std::vector<Value>& images = report["images"].items();
  ASSERT_EQ(images.size(), 3);
  EXPECT_EQ(images[0]["status"], Value("up_to_date"));
  EXPECT_EQ(images[0]["files"], Value::list({"out/a.tif"}));
  EXPECT_EQ(images[1]["status"], Value("failed"));
  EXPECT_EQ(images[1]["files"], Value::list());
  EXPECT_TRUE(mentions(images[1]["error"].text(), {"cannot open 'in/b.tif'"}));
  EXPECT_EQ(images[2]["status"], Value("mapped"));
  EXPECT_EQ(images[2]["image"], Value("in/c.tif"));
  EXPECT_EQ(images[2]["classes"], images[0]["classes"]);
  Value water = images[2]["classes"].items().at(1);
  EXPECT_EQ(water["value"], Value(kWater));
  EXPECT_EQ(water["name"], Value("=lac gelé"));
  EXPECT_EQ(water["pixels"], Value(201));
  EXPECT_NEAR(water["area_m2"].number(), 20'100, 20);
  EXPECT_NEAR(water["share"].number(), 201.0 / 2000, 1e-6);

  const auto only_image = [&](const Words& more) {
    return config::parse_json(succeeds(Words{"classify", "m.delta", "--json"} + more).out)["images"].items().at(0);
  };
  write_raster(folder / "void.tif", {.value = [](int, int, int) { return 0; }, .nodata = 0});
  Value undefined = only_image({"void.tif"})["classes"].items().at(0);
  EXPECT_TRUE(undefined["area_m2"].is_null());
  EXPECT_TRUE(undefined["share"].is_null());
  EXPECT_EQ(only_image({"in/a.tif", "--tile-size", "16", "--shard", "0/2"})["status"], Value("partial"));
}

TEST_F(Batch, BadFilesAreReportedAndTheRestGoOn) {
  folder.write("in/b1.tif", "not a raster");
  write_raster(folder / "in/b2.tif", {.bands = 3});
  const auto noise = [](int row, int column, int) { return 1 + (row * row + column * column * 7) % 9; };
  std::string damaged = contents_of(write_raster(
      folder / "in/b3.tif", {.rows = 900, .columns = 300, .value = noise, .options = {"COMPRESS=DEFLATE"}}));
  folder.write("in/b3.tif", damaged.replace(damaged.size() * 2 / 3, 400, 400, '\xff'));
  folder.write("in/b4.vrt", "<VRTDataset>");

  const Outcome outcome = run_delta(folder.path(), batch({"--tile-size", "64"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"cannot open 'in/b1.tif'", "3 bands", "cannot read 'in/b3.tif'",
                                     "6 images: 2 mapped, 4 failed (in/b1.tif, in/b2.tif, in/b3.tif, in/b4.vrt)"}));
  EXPECT_TRUE(mentions(outcome.out, {"out/a.tif", "out/c.tif", "total of 2 maps", "4,000"}));
  EXPECT_EQ(names_in(folder / "out").size(), 17);
  EXPECT_EQ(csv_column("image").back(), "in/c.tif");
}

TEST_F(Batch, AFullDiskStopsAllAndLeavesNoPartOfAFile) {
  RasterRecipe specks = lake_scene();
  specks.value = [](int row, int column, int) { return (row + column) % 2 == 0 ? 2 : 7; };
  write_raster(folder / "in/a.tif", specks);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const auto& [format, bytes] :
       {std::pair{"gpkg", 1000}, {"gpkg", 200'000}, {"gpkg", 400'000}, {"geojson", 200'000}}) {
    const Outcome outcome = (Limit(RLIMIT_FSIZE, bytes), run_delta(folder.path(), batch({"--polygon-format", format})));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(mentions(outcome.err, {"cannot write 'out/a"}));
    EXPECT_FALSE(mentions(outcome.err, {"2 images"}));
    EXPECT_EQ(names_in(folder / "out"), Words{}) << format << bytes;
  }
  std::signal(SIGXFSZ, handler);
}

TEST_F(Batch, AnInterruptStopsAll) {
  write_raster(folder / "in/b.tif", {.rows = 40'000, .columns = 40'000, .options = {"TILED=YES", "SPARSE_OK=TRUE"}});
  RunningProgram program(folder.path(), {"classify", "m.delta", "in", "-o", "out", "-v"});
  ASSERT_TRUE(program.wait_for("in/b.tif: "));
  program.send(SIGINT);
  EXPECT_EQ(program.finish().status, 130);
  Words visible = names_in(folder / "out");
  EXPECT_EQ(std::ranges::count_if(visible, is_unfinished_file), 0);
  std::erase_if(visible, [](const std::string& name) { return name.starts_with('.'); });
  EXPECT_EQ(visible, (Words{"a.qml", "a.tif", "a.tif.aux.xml"}));
}

TEST_F(Batch, SkipsOnlyWhatTheSameModelInputAndOptionsMade) {
  succeeds(batch());
  const std::string areas = contents_of(folder / "out/areas.csv");
  const fs::file_time_type written = fs::last_write_time(folder / "out/a.tif");
  folder.write("in/a.tif.aux.xml", "<PAMDataset><Metadata><MDI key=\"SEEN\">1</MDI></Metadata></PAMDataset>");
  EXPECT_TRUE(makes_again(0, {"--tile-size", "9", "--threads", "1"}));
  EXPECT_EQ(fs::last_write_time(folder / "out/a.tif"), written);
  EXPECT_EQ(contents_of(folder / "out/areas.csv"), areas);

  for (const char* output :
       {"a.tif", "a.tif.aux.xml", "a_probabilities.tif", "a_confidence.tif", "a.gpkg", "a_quicklook.png"}) {
    fs::remove(folder / "out" / output);
    EXPECT_TRUE(makes_again(1)) << output;
  }
  RasterRecipe flooded = lake_scene();
  flooded.value = [](int row, int, int) { return 7 + row % 2; };
  write_raster(folder / "in/c.tif", flooded);
  EXPECT_TRUE(makes_again(1));
  EXPECT_EQ(read_band(folder / "out/c.tif")[0], kWater);

  Words options;
  folder.write("aoi.geojson", R"({"type": "Polygon", "coordinates": [[[14, 36], [16, 36], [15, 37], [14, 36]]]})");
  for (const Words& option : {Words{"--polygon-format", "geojson"},
                              {"--simplify", "1px"},
                              {"--min-area", "2px"},
                              {"--aoi", "aoi.geojson"},
                              {"--set", "dataset.images.nodata_value=9"}}) {
    options = options + option;
    EXPECT_TRUE(makes_again(2, options)) << option[0];
  }
  EXPECT_TRUE(makes_again(0, options));
  ml::Model other = threshold_model();
  other.weights["head/bias"].values[0] = 0.01F;
  save_model(other, folder / "m.delta");
  EXPECT_TRUE(makes_again(2, options));
}

TEST_F(Batch, AFileThatDeltaDidNotWriteStillNeedsOverwrite) {
  for (const char* name : {"c.tif", "c.gpkg", "c_quicklook.png", "areas.csv"}) {
    fs::remove_all(folder / "out");
    write_raster(folder / "out" / name, lake_scene());
    EXPECT_TRUE(refuses(batch({"--skip-existing"}), 1, {name, "--overwrite"}));
    EXPECT_TRUE(makes_again(2, {"--overwrite"}));
  }
}

TEST_F(Batch, OnlyTheMissingOutputsAreWritten) {
  succeeds(batch({"--polygon-format", "geojson"}));
  const std::string edited = contents_of(folder / "out/a.geojson") + "\n\n";
  folder.write("out/a.geojson", edited);
  fs::remove(folder / "out/a_quicklook.png");
  const Outcome outcome = succeeds(batch({"--polygon-format", "geojson", "--skip-existing"}));
  EXPECT_TRUE(outcome.out.starts_with("out/a_quicklook.png\nout/areas.csv\n")) << outcome.out;
  EXPECT_TRUE(mentions(outcome.out, {"4,000"}));
  EXPECT_EQ(contents_of(folder / "out/a.geojson"), edited);
}

TEST_F(Batch, AnEditedOutputIsReplacedOnlyWithOverwrite) {
  for (const std::string name : {"a.tif", "a.tif.aux.xml", "a.gpkg", "a.tif.msk", "a_quicklook.png", "areas.csv"}) {
    succeeds(batch({"--overwrite"}));
    const std::string edited = (fs::exists(folder / "out" / name) ? contents_of(folder / "out" / name) : "") + "\n";
    folder.write("out/" + name, edited);
    const Outcome outcome = run_delta(folder.path(), batch({"--skip-existing", "--min-area", "2px"}));
    EXPECT_EQ(outcome.status, 1) << name;
    EXPECT_TRUE(mentions(outcome.err, {"may have been changed", "--overwrite"})) << name;
    EXPECT_TRUE(contents_of(folder / "out" / name) == edited) << name;
  }
  EXPECT_TRUE(makes_again(2, {"--min-area", "2px", "--overwrite"}));
}

TEST_F(Batch, AClipOfAnOutputIsNeitherUpToDateNorReplaced) {
  succeeds(batch());
  const std::string stamp = imagery::read_stamp(folder / "out/a_confidence.tif").value();
  const auto inherit = [&](GDALDatasetH clip) {
    GDALSetMetadataItem(clip, imagery::kStampKey, stamp.c_str(), nullptr);
  };
  write_raster(folder / "out/a_confidence.tif", {.rows = 5, .columns = 5, .adjust = inherit});
  EXPECT_TRUE(mentions(run_delta(folder.path(), batch({"--skip-existing"})).err,
                       {"'out/a_confidence.tif' has to be made again", "1 up to date, 1 failed"}));
  EXPECT_EQ(read_band(folder / "out/a_confidence.tif").size(), 25);
}

TEST_F(Batch, FilesBehindNestedVrtsAreFollowedAndKept) {
  for (const auto& [name, source] : {std::pair{"inner.vrt", "in/a.tif"}, {"outer.vrt", "inner.vrt"}}) {
    folder.write(name, fmt::format(R"(<VRTDataset rasterXSize="50" rasterYSize="40">
      <VRTRasterBand dataType="Float32" band="1"><SimpleSource><SourceFilename relativeToVRT="1">{}</SourceFilename>
      </SimpleSource></VRTRasterBand></VRTDataset>)",
                                   source));
  }
  const Words words = {"classify", "m.delta", "outer.vrt", "-o", "map.tif", "--skip-existing"};
  succeeds(words);
  EXPECT_TRUE(mentions(succeeds(words).err, {"1 up to date"}));
  write_raster(folder / "in/a.tif", lake_scene());
  EXPECT_TRUE(mentions(succeeds(words).out, {"map.tif"}));
  EXPECT_TRUE(refuses({"classify", "m.delta", "outer.vrt", "-o", "in/a.tif", "--overwrite"}, 1, {"is an input"}));
}

TEST_F(Batch, NoDataThatTheConfigNamesIsReplaced) {
  for (const char* name : {"labels/a.tif", "labels/c.tif", "truth.tif", "other.tif"})
    write_raster(folder / name, lake_scene());
  folder.write("c.yaml", "{dataset: {images: in/a.tif, labels: labels}, test: {images: in/c.tif, labels: truth.tif}}");
  for (const char* output : {"labels/a.tif", "labels/c.tif", "truth.tif", "in/a.tif", "in/c.tif"}) {
    const Words words = {"classify", "m.delta", "c.yaml", "-o", output, "--overwrite"};
    EXPECT_TRUE(refuses(words, 1, {output, "is an input"}));
    EXPECT_TRUE(refuses(words + Words{"other.tif"}, 1, {output, "is an input"}));
  }
  succeeds({"classify", "m.delta", "c.yaml", "-o", "other.tif", "--overwrite"});
}

TEST_F(Batch, EachKindOfDifferenceFromTrainingIsToldOnce) {
  ml::Model model = threshold_model({"swir"});
  model.inputs.pixel_size = 100;
  save_model(model, folder / "m.delta");
  RasterRecipe renamed = lake_scene();
  renamed.adjust = [](GDALDatasetH dataset) { GDALSetDescription(GDALGetRasterBand(dataset, 1), "2024-05-01"); };
  write_raster(folder / "in/b.tif", renamed);
  const std::string said = succeeds({"classify", "m.delta", "in", "-o", "out"}).err;
  EXPECT_TRUE(
      mentions(said, {"'in/a.tif' has pixels of 10 m", "No band of 'in/b.tif' is named as in training", "resampled"}));
  EXPECT_FALSE(mentions(said, {"'in/c.tif' has pixels"}));
}

TEST_F(Batch, TheNameOfAnotherFormatIsNoFolder) {
  for (const char* name : {"p.parquet", "p.gml", "p.shp.zip", "p.SQLITE"})
    EXPECT_TRUE(refuses({"classify", "m.delta", "in/a.tif", "--polygons", name}, 2, {name, "GeoPackage"}));
  succeeds({"classify", "m.delta", "in/a.tif", "--polygons", "maps.v2"});
  EXPECT_EQ(names_in(folder / "maps.v2"), Words{"a.gpkg"});
}

TEST_F(Batch, OutputsAmongTheImagesAreNoInputs) {
  const Words words = {"classify", "m.delta", "in", "-o", "in/maps", "--confidence", "in", "--quicklook", "in"};
  succeeds(words);
  EXPECT_TRUE(mentions(succeeds(words + Words{"--skip-existing"}).err,
                       {"6 earlier outputs", "2 images: 0 mapped, 2 up to date"}));
  EXPECT_TRUE(mentions(succeeds(words + Words{"--overwrite"}).err, {"2 images: 2 mapped"}));
}

TEST_F(Batch, AMosaicsMapAmongItsPiecesIsNoPieceAndFollowsEachOfThem) {
  RasterRecipe east = lake_scene();
  east.transform.value()[0] += 500;
  write_raster(folder / "in/c.tif", east);
  const Words words = {"classify", "m.delta", "in", "--mosaic", "-o", "in/map.tif", "--skip-existing"};
  EXPECT_TRUE(mentions(succeeds(words).out, {"in/map.tif", "4,000"}));
  EXPECT_TRUE(mentions(succeeds(words).err, {"1 up to date"}));
  write_raster(folder / "in/c.tif", east);
  EXPECT_TRUE(mentions(succeeds(words).out, {"in/map.tif"}));
  EXPECT_TRUE(refuses({"classify", "m.delta", "in", "--mosaic", "-o", "in/c.tif", "--overwrite"}, 1, {"is an input"}));
}

TEST_F(Batch, ImagesOutsideTheAreaOfInterestGetNoMap) {
  RasterRecipe elsewhere = lake_scene();
  elsewhere.crs = "EPSG:32635";
  write_raster(folder / "in/a.tif", elsewhere);
  folder.write("aoi.geojson", R"({"type": "Polygon", "coordinates": [[[14, 36], [16, 36], [15, 37], [14, 36]]]})");
  EXPECT_TRUE(mentions(succeeds({"classify", "m.delta", "in", "-o", "out", "--aoi", "aoi.geojson"}).err,
                       {"1 mapped, 1 outside"}));
  EXPECT_EQ(names_in(folder / "out"), (Words{"c.qml", "c.tif", "c.tif.aux.xml"}));
}

TEST_F(Batch, ThereMayBeMoreImagesThanOpenFiles) {
  for (int index = 0; index < 60; ++index) fs::copy_file(folder / "in/a.tif", folder / fmt::format("in/{}.tif", index));
  const Limit limit(RLIMIT_NOFILE, 32);
  EXPECT_TRUE(mentions(succeeds(batch()).err, {"62 images: 62 mapped"}));
}

TEST_F(Batch, AVastSparseSceneTakesLittleMemoryAndSpace) {
  RasterRecipe vast{.rows = 100'000,
                    .columns = 100'000,
                    .nodata = 0,
                    .transform = kUtmGrid,
                    .crs = "EPSG:32633",
                    .options = {"TILED=YES", "SPARSE_OK=TRUE"}};
  vast.adjust = [](GDALDatasetH dataset) {
    std::vector<uint8_t> island(300 * 300, 7);
    ASSERT_EQ(GDALRasterIO(GDALGetRasterBand(dataset, 1), GF_Write, 100, 90'000, 300, 300, island.data(), 300, 300,
                           GDT_Byte, 0, 0),
              CE_None);
  };
  map_all(vast, {"--min-area", "1ha"});
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
#ifndef DELTA_SANITIZED
  EXPECT_LT(usage.ru_maxrss, 1'000'000);
#endif
  ASSERT_EQ(polygons().size(), 1);
  EXPECT_EQ(polygons()[0].pixels, 90'000);
  EXPECT_EQ(csv_column("pixels"), (Words{"0", "90000", "0"}));
  for (const char* name : {"scene.tif", "scene_probabilities.tif", "scene_confidence.tif"}) {
    EXPECT_LT(fs::file_size(folder / "out" / name), 10'000'000);
    EXPECT_EQ(contents_of(folder / "out" / name)[2], '+') << "the mark of a BigTIFF";
  }
}

}  // namespace
}  // namespace delta::testing
