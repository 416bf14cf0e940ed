// Products, mosaics and sources from training to the map, through the real program.
#include <cmath>

#include "imagery/rasters/raster_info.h"
#include "nasa/load_model.h"
#include "tests/subcommands/workspace.h"
#include "tests/support/file_server.h"
#include "tests/support/products.h"
#include "tests/support/vectors.h"

namespace delta {
namespace {

namespace fs = std::filesystem;
using testing::mentions;
using testing::read_band;
using testing::Words;

// Its halo is three pixels, so a seam would show.
constexpr const char* kNetwork = R"(
io: {tile_size: 16}
train:
  plan: true
  total_steps: 100
  network:
    layers:
      - Input: {shape: [~, ~, num_bands]}
      - Conv2D: {filters: 6, kernel_size: 5, padding: same, activation: relu}
      - Conv2D: {filters: num_classes, kernel_size: 3, padding: same, activation: softmax}
)";

constexpr const char* kCopier = R"(
train:
  plan: true
  autoencoder: true
  total_steps: 2
  network: {layers: [Input: {shape: [~, ~, num_bands]}, Conv2D: {filters: num_bands, kernel_size: 1}]}
)";

// Two dates of two bands, then the height. Wheat is bright in May only.
double ground(int row, int column, int band) {
  const bool is_wheat = (row / 20 + column / 25) % 2 == 0;
  if (band == 4) return 300 + row + 2 * column;
  return 1000 + (is_wheat == (band < 2) ? 800 : 0) + (row * 37 + column * 11 + band * 5) % 90;
}

class Scenes : public testing::Workspace {
 protected:
  void SetUp() override {
    folder.write("network.yaml", kNetwork);
    folder.write("copier.yaml", kCopier);
  }

  void write_part(const std::string& name, imagery::Window place, int first_band, int bands) const {
    const auto row = static_cast<int>(place.row);
    const auto column = static_cast<int>(place.column);
    testing::RasterRecipe recipe =
        testing::image_at(row, column, static_cast<int>(place.rows), static_cast<int>(place.columns));
    recipe.bands = bands;
    recipe.type = GDT_UInt16;
    recipe.value = [=](int down, int across, int band) {
      return ground(row + down, column + across, first_band + band);
    };
    testing::write_raster(folder / name, recipe);
  }

  void write_dates_and_fields() const {
    for (const int row : {0, 35}) {
      for (const int column : {0, 42}) {
        write_part(fmt::format("may/{}_{}.tif", row, column), {row, column, 45, 58}, 0, 2);
        write_part(fmt::format("july/{}_{}.tif", row, column), {row, column, 45, 58}, 2, 2);
      }
    }
    write_part("dem.tif", {-10, -10, 120, 130}, 4, 1);
    write_part("merged.tif", {0, 0, 80, 100}, 0, 5);
    std::vector<testing::FeatureRecipe> fields;
    for (int row = 0; row < 80; row += 20) {
      for (int column = 0; column < 100; column += 25) {
        fields.push_back(
            {testing::rectangle(row + 2, column + 2, 16, 21), (row / 20 + column / 25) % 2 == 0 ? "wheat" : "maize"});
      }
    }
    testing::write_vectors(folder / "fields.gpkg", fields, {"-s_srs", testing::kUtm, "-t_srs", "EPSG:4326"}, "crop");
    folder.write("stack.yaml", R"(
dataset:
  images:
    sources: {may: may/*.tif, july: {files: july}, dem: dem.tif}
    indices: {change: [may.1, july.1]}
  labels: {files: fields.gpkg, field: crop}
)");
  }

  imagery::RasterInfo info_of(const std::string& name) const { return imagery::read_raster_info(folder / name); }
};

TEST_F(Scenes, FourTilesOnTwoDatesWithHeightsGiveTheMapOfTheMergedScene) {
  write_dates_and_fields();
  succeeds({"train", "stack.yaml", "network.yaml", "--output-dir", "run"});
  Words names;
  for (const ml::InputBand& band : ml::load_model(folder / "run").inputs.bands) names.push_back(band.name);
  EXPECT_EQ(names, (Words{"may.1", "may.2", "july.1", "july.2", "dem", "change"}));

  succeeds(
      {"classify", "run", "stack.yaml", "-o", "joined.tif", "--probabilities", "joined_p.tif", "--tile-size", "32"});
  succeeds({"classify", "run", "merged.tif", "-o", "whole.tif", "--probabilities", "whole_p.tif", "--tile-size", "32"});
  EXPECT_EQ(info_of("joined.tif").georeference.transform, testing::kUtmGrid);
  const std::vector<double> map = read_band(folder / "joined.tif");
  EXPECT_EQ(map, read_band(folder / "whole.tif"));
  EXPECT_EQ(read_band(folder / "joined_p.tif"), read_band(folder / "whole_p.tif"));
  EXPECT_EQ(map.at(10 * 100 + 10), 2);
  EXPECT_EQ(map.at(10 * 100 + 35), 1);

  // The saved config holds every path in full.
  fs::create_directory(folder / "elsewhere");
  EXPECT_EQ(
      testing::run_delta(folder / "elsewhere", {"train", "../run/config.yaml", "--output-dir", "../again"}).status, 0);
  EXPECT_TRUE(model_of("run") == model_of("again"));
}

TEST_F(Scenes, OtherSetsNameOnlyTheirOwnFilesAndAMissingSourceIsItsMean) {
  write_dates_and_fields();
  write_part("late/july.tif", {0, 0, 80, 50}, 2, 2);
  folder.write("more.yaml", R"(
dataset: {images: {sources: {may: may, july: {files: july, bands: [2], missing: fill}, dem: dem.tif}, indices: ~}}
evaluate: {images: {sources: {july: late}}, output: map.tif, probabilities: p.tif}
)");
  succeeds({"train", "stack.yaml", "network.yaml", "more.yaml", "--output-dir", "run", "--stop-after", "0.001s"});
  succeeds({"train", "--resume", "run"});
  succeeds({"evaluate", "run", "stack.yaml", "more.yaml"});

  const double mean = ml::load_model(folder / "run").inputs.bands.at(2).mean;
  testing::RasterRecipe filled = testing::image_at(0, 0, 80, 100);
  filled.bands = 4;
  filled.type = GDT_Float32;
  filled.value = [=](int row, int column, int band) {
    return band == 2 && column >= 50 ? mean : ground(row, column, band < 2 ? band : band + 1);
  };
  testing::write_raster(folder / "filled.tif", filled);
  succeeds({"classify", "run", "filled.tif", "--probabilities", "filled_p.tif"});
  EXPECT_EQ(read_band(folder / "p.tif"), read_band(folder / "filled_p.tif"));
  EXPECT_TRUE(refuses({"evaluate", "run", "stack.yaml", "more.yaml", "--set", "evaluate.images.sources={juli: late}"},
                      1, {"did you mean 'july'"}));
  EXPECT_TRUE(refuses({"validate", "--set", "dataset.images.sources={may: {files: may, band: 1}}"}, 1,
                      {"source 'may'", "did you mean 'bands'"}));
}

TEST_F(Scenes, AModelKeepsTheOptionsOfItsSources) {
  write_part("may.tif", {0, 0, 20, 20}, 0, 2);
  write_part("july.tif", {0, 0, 20, 12}, 2, 2);
  testing::RasterRecipe clouds = testing::image_at(0, 0, 20, 20);
  clouds.bands = 1;
  clouds.value = [](int row, int, int) { return row < 3 ? 9 : 4; };
  testing::write_raster(folder / "clouds.tif", clouds);
  folder.write("full.yaml", R"(
dataset:
  images:
    sources:
      may: {files: may.tif, offset: -1000, scale: 0.001, band_names: [red, nir], mask: {files: clouds.tif, values: 9}}
      july: {files: july.tif, bands: 2, missing: fill, nodata_value: 1005, nodata_rule: any}
)");
  succeeds({"train", "copier.yaml", "full.yaml", "-o", "m.delta"});
  succeeds({"classify", "m.delta", "full.yaml", "-o", "full.tif"});
  const auto said_with = [&](const std::string& may) {
    folder.write("bare.yaml", "dataset: {images: {sources: {july: july.tif, may: " + may + "}}}");
    return succeeds({"classify", "m.delta", "bare.yaml", "-o", "bare.tif", "--overwrite"}).err;
  };
  EXPECT_FALSE(mentions(said_with("{files: may.tif, mask: {files: clouds.tif}}"), {"warning"}));
  const auto are_same = [](double first, double second) {
    return first == second || (std::isnan(first) && std::isnan(second));
  };
  for (const int band : {1, 2, 3}) {
    EXPECT_TRUE(
        std::ranges::equal(read_band(folder / "bare.tif", band), read_band(folder / "full.tif", band), are_same));
  }
  folder.write("bare.yaml", "dataset: {images: {sources: {july: july.tif, may: may.tif}}}");
  EXPECT_TRUE(refuses({"classify", "m.delta", "bare.yaml", "-o", "none.tif"}, 1, {"'may' had a mask in training"}));
  EXPECT_FALSE(mentions(said_with("{files: may.tif, mask: ~}"), {"had a mask"}));
  EXPECT_TRUE(refuses({"train", "copier.yaml", "bare.yaml", "--set",
                       "dataset.images.sources={may: {files: may.tif, mask: {files: clouds.tif}}}"},
                      1, {"hides nothing"}));
}

TEST_F(Scenes, TheManualsExamplesAreValidConfigs) {
  const std::string manual = testing::contents_of(DELTA_SCENES_MANUAL);
  const std::string fence = "```yaml\n";
  ASSERT_TRUE(mentions(manual, {fence}));
  for (size_t start = 0; (start = manual.find(fence, start)) != std::string::npos;) {
    start += fence.size();
    folder.write("example.yaml", manual.substr(start, manual.find("```", start) - start));
    // It gets as far as looking for the files.
    EXPECT_TRUE(refuses({"train", "example.yaml"}, 1, {"2024-05/*_B0[2348].jp2"}));
  }
}

TEST_F(Scenes, ASignedUrlWithoutGeoreferencingGetsAWarning) {
  testing::write_raster(folder / "a.tif", {.type = GDT_UInt16, .value = ground});
  succeeds({"train", "copier.yaml", "--image", "a.tif", "-o", "m.delta"});
  const testing::FileServer server(folder.path(), "?sig=secret");
  const std::string said = succeeds({"classify", "m.delta", server.url("a.tif"), "-o", "map.tif"}).err;
  EXPECT_TRUE(mentions(said, {"holds no georeferencing", ".aux.xml"}));
  EXPECT_FALSE(mentions(said, {"secret"}));
}

TEST_F(Scenes, AMosaicHasNoSeamsAndAnImageCanBeResampledForItsModel) {
  write_dates_and_fields();
  write_part("may.tif", {0, 0, 80, 100}, 0, 2);
  succeeds({"train", "network.yaml", "--image", "may", "--mosaic", "--label", "fields.gpkg", "--label-field", "crop",
            "-o", "m.delta"});
  succeeds({"classify", "m.delta", "may", "--mosaic", "-o", "joined.tif", "--probabilities", "joined_p.tif"});
  succeeds({"classify", "m.delta", "may.tif", "-o", "whole.tif", "--probabilities", "whole_p.tif"});
  EXPECT_EQ(read_band(folder / "joined_p.tif"), read_band(folder / "whole_p.tif"));
  EXPECT_TRUE(
      refuses({"classify", "m.delta", "may", "--mosaic", "-o", "may/0_42.tif", "--overwrite"}, 1, {"is an input"}));

  testing::RasterRecipe fine = testing::image_at(0, 0, 160, 200);
  fine.bands = 2;
  fine.type = GDT_UInt16;
  fine.value = [](int row, int column, int band) { return ground(row / 2, column / 2, band); };
  fine.transform = {{500'000, 5, 0, 4'000'000, 0, -5}};
  testing::write_raster(folder / "fine.tif", fine);
  EXPECT_TRUE(mentions(succeeds({"classify", "m.delta", "fine.tif"}).err, {"pixels of 5 m", "resampled"}));
  succeeds({"classify", "m.delta", "fine.tif", "--resample", "--set", "dataset.images.resampling=average", "-o",
            "coarse.tif"});
  EXPECT_EQ(read_band(folder / "coarse.tif"), read_band(folder / "whole.tif"));
}

TEST_F(Scenes, AModelFindsItsBandsOnAnotherSatelliteAndRefusesOtherUnits) {
  // Band 4 of Landsat 7 and band 5 of Landsat 8 are the near infrared.
  testing::write_landsat(folder / "seven", 7, 1, [](int band) { return 9000 + 1000 * band; });
  testing::write_landsat(folder / "eight", 8, 1, [](int band) { return 8000 + 1000 * band; });
  testing::write_landsat(folder / "level2", 8, 2, [](int band) { return 9000 + 1000 * band; });
  testing::write_landsat(folder / "dark", 7, 1, [](int band) { return 6000 + 500 * band; });
  succeeds({"train", "copier.yaml", "--image", "seven", "--image", "dark", "--set",
            "dataset.images={bands: [red, nir], indices: ndvi}", "-o", "m.delta"});
  succeeds({"classify", "m.delta", "seven", "eight", "-o", "maps"});
  for (const int band : {1, 2, 3}) {
    EXPECT_EQ(read_band(folder / "maps/seven.tif", band).back(), read_band(folder / "maps/eight.tif", band).back());
  }
  EXPECT_TRUE(
      refuses({"classify", "m.delta", "level2"}, 1, {"holds surface_reflectance", "the model takes toa_reflectance"}));
  EXPECT_TRUE(refuses({"classify", "m.delta", "seven", "--image-type", "landsat"}, 1,
                      {"holds digital_numbers", "leave images.type out"}));
  EXPECT_TRUE(refuses({"train", "copier.yaml", "--image", "eight", "--image", "level2"}, 1,
                      {"'level2' holds surface_reflectance", "'eight'"}));
  succeeds({"classify", "m.delta", "level2", "--set", "dataset.images.units=toa_reflectance", "--unfamiliar", "map"});

  succeeds({"train", "copier.yaml", "--image", "eight", "--image-type", "landsat", "-o", "nasa.delta"});
  EXPECT_TRUE(refuses({"classify", "nasa.delta", "eight"}, 1, {"the model takes digital_numbers", "images.type"}));
}

TEST_F(Scenes, ABatchGoesOnPastBadBandFilesArchivesAndPaths) {
  write_part("merged.tif", {0, 0, 32, 32}, 0, 2);
  succeeds({"train", "copier.yaml", "--image", "merged.tif", "--output-dir", "run"});
  for (const char* name : {"in/s_B2.tif", "in/t_B2.tif", "in/t_B10.tif"}) write_part(name, {0, 0, 32, 32}, 0, 1);
  folder.write("in/s_B10.tif", "no raster");
  folder.write("in/cut.zip", "PK");
  folder.write("list.txt", "gone.tif\nmerged.tif\n");
  const auto maps_one = [&](Words words, const std::string& output) {
    words.insert(words.begin(), {"classify", "run", "-o", output});
    const testing::Outcome outcome = testing::run_delta(folder.path(), words);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(testing::names_in(folder / output).size(), 1u) << outcome.err;
    return outcome.err;
  };
  EXPECT_TRUE(refuses({"classify", "run", "in/t_*", "-o", "t.tif"}, 1, {"in which order", "[B2, B10]"}));
  EXPECT_TRUE(mentions(maps_one({"in", "--set", "dataset.images.band_names=[B2, B10]"}, "a"),
                       {"s_B10.tif", "cut.zip' is damaged", "stacked in the order B2, B10"}));
  EXPECT_TRUE(mentions(maps_one({"gone.tif", "no*.tif", "merged.tif"}, "b"), {"'gone.tif' does not exist", "no*.tif"}));
  EXPECT_TRUE(mentions(maps_one({"--set", "dataset.images.file_list=list.txt"}, "c"), {"list.txt:1"}));
  EXPECT_TRUE(refuses({"train", "copier.yaml", "--image", "in", "-o", "m.delta"}, 1, {"cut.zip", "damaged"}));
}

TEST_F(Scenes, AnOddlyNamedTrainingImageLeavesTheOthersMatchedByName) {
  const auto write = [&](const std::string& name, const Words& bands) {
    testing::write_raster(
        folder / name,
        {.rows = 32,
         .columns = 32,
         .bands = 2,
         .value = [&](int row, int,
                      int band) { return row % 2 + (bands[band] == "red" || bands[band] == "tile3_1" ? 10 : 100); },
         .band_names = bands});
  };
  write("in/1.tif", {"red", "blue"});
  write("in/2.tif", {"blue", "red"});
  write("in/3.tif", {"tile3_1", "tile3_2"});
  succeeds({"train", "copier.yaml", "--image", "in", "--output-dir", "run"});
  EXPECT_NEAR(ml::load_model(folder / "run").inputs.bands.at(0).mean, 10.5, 0.1);
  write("in/4.tif", {"tile3_2", "tile3_1"});
  EXPECT_TRUE(refuses({"train", "copier.yaml", "--image", "in", "-o", "m.delta"}, 1, {"'tile3_2' is band 2", "4.tif"}));
  write("in/4.tif", {"B4", "B2"});
  EXPECT_TRUE(refuses({"train", "copier.yaml", "--image", "in", "-o", "m.delta"}, 1, {"red", "missing from", "4.tif"}));
}

TEST_F(Scenes, AModelKeepsTheScaleAndNamesThatItsFilesLacked) {
  write_part("a.tif", {0, 0, 20, 20}, 0, 2);
  succeeds({"train", "copier.yaml", "--image", "a.tif", "-o", "m.delta", "--set",
            "dataset.images={offset: -1000, scale: 0.001, band_names: [red, nir], bands: nir, indices: ndvi}"});
  EXPECT_NEAR(ml::load_model(folder / "m.delta").inputs.bands.at(0).minimum, 0.8, 1e-6);
  // The same values, from a file that says what it holds.
  testing::write_raster(folder / "b.tif", {.rows = 20,
                                           .columns = 20,
                                           .bands = 2,
                                           .type = GDT_UInt16,
                                           .value = [](int row, int column,
                                                       int band) { return 2 * (ground(row, column, 1 - band) - 1000); },
                                           .band_names = {"NIR", "Red"},
                                           .adjust =
                                               [](GDALDatasetH file) {
                                                 for (const int band : {1, 2})
                                                   GDALSetRasterScale(GDALGetRasterBand(file, band), 0.0005);
                                               }});
  succeeds({"classify", "m.delta", "a.tif", "b.tif", "-o", "maps"});
  EXPECT_NEAR(read_band(folder / "maps/a.tif", 2).at(77), read_band(folder / "maps/b.tif", 2).at(77), 1e-4);
}

TEST_F(Scenes, EveryRealProductAndAFileOfSubdatasetsGiveAMapOnTheirOwnGrid) {
  if (testing::real_data().empty()) GTEST_SKIP() << "DELTA_TEST_DATA is not set";
  const std::map<std::string, int64_t> columns = {
      {"products/LC08_L1TP_090084_20160121_20170405_01_T1", 60},
      {"products/LC08_L2SP_008059_20191201_20200825_02_T1", 512},
      {"products/LC09_L1TP_112081_20220209_20220209_02_T1.tar", 60},
      {"products/LE07_L1TP_107068_20220310_20220405_02_T1", 20},
      {"products/S2A_MSIL1C_20180629T000241_N0206_R030_T56JMM_20180629T012042.zip", 439},
      {"rasters/RGB.nc", 791}};
  for (const auto& [name, wide] : columns) {
    const fs::path path = testing::real_data() / name;
    const char* choice =
        name.ends_with(".nc") ? "dataset.images.subdatasets=all" : "dataset.images.bands=[red, nir, swir22]";
    succeeds({"train", "copier.yaml", "--image", path, "--set", choice, "-o", "m.delta", "--overwrite"});
    succeeds({"classify", "m.delta", path, "-o", "map.tif", "--overwrite"});
    EXPECT_EQ(info_of("map.tif").size.columns, wide) << name;
    EXPECT_FALSE(info_of("map.tif").georeference.crs.empty()) << name;
  }
}

}  // namespace
}  // namespace delta
