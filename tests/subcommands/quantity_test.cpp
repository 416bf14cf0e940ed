// Labels that hold a quantity, from the command line to the scores and the map.
#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/subcommands/workspace.h"
#include "tests/support/styles.h"
#include "tests/support/vectors.h"

namespace delta::testing {
namespace {

using nlohmann::json;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

constexpr const char* kHeights = R"(
dataset: {images: image.tif, labels: height.tif, quantity: height}
io: {tile_size: 16}
train:
  plan: true
  total_steps: 150
  optimizer: {Adam: {learning_rate: 0.05}}
  validation: {images: east.tif, labels: east_height.tif, every_steps: 50}
  network:
    layers:
      - Input: {shape: [~, ~, num_bands]}
      - Conv2D: {filters: num_classes, kernel_size: 1, activation: softmax}
test: {images: east.tif, labels: east_height.tif}
)";

// Far from zero on the negative side, so that a map in the wrong units cannot pass.
double height_at(int row, int column) { return -500.25 + 0.5 * image_at(0, 0, 1, 1).value(row, column, 0); }

RasterRecipe floats_at(int column, int rows, int columns, std::function<double(int, int, int)> value) {
  RasterRecipe recipe = image_at(0, column, rows, columns);
  recipe.type = GDT_Float32;
  recipe.value = std::move(value);
  return recipe;
}

class Quantities : public Workspace {
 protected:
  void SetUp() override {
    folder.write("heights.yaml", kHeights);
    write_raster(folder / "image.tif", image_at(0, 0, 32, 32));
    write_raster(folder / "east.tif", image_at(0, 32, 32, 32));
    RasterRecipe labels = floats_at(0, 32, 32, [](int row, int column, int) {
      return row == 3 ? kNan : row == 9 ? -9999.9 : height_at(row, column);
    });
    labels.nodata = -9999.9;
    write_raster(folder / "height.tif", labels);
    // The network cannot foresee the 3, so it has a bias.
    write_raster(folder / "east_height.tif", floats_at(32, 32, 32, [](int row, int column, int) {
                   return row == 5 ? kNan : height_at(row, column + 32) + (column % 2 == 0 ? 3 : 0);
                 }));
  }

  Outcome train(const std::string& run, const Words& more = {}) const {
    Words words{"train", "heights.yaml", "--output-dir", run};
    words.insert(words.end(), more.begin(), more.end());
    return succeeds(words);
  }

  json surveyed(const std::string& labels, const Words& more = {}) const {
    Words words{"validate", "--json", "--image", "image.tif", "--label", labels, "--quantity", "height"};
    words.insert(words.end(), more.begin(), more.end());
    return json::parse(succeeds(words).out)["sets"]["training"];
  }
};

TEST_F(Quantities, TheMapAndEveryScoreAreInTheLabelsUnits) {
  const Outcome trained = train("run", {"--set", "train.metrics=[mean_absolute_error]"});
  succeeds({"classify", "run", "east.tif", "-o", "map.tif"});
  const std::vector<double> map = read_band(folder / "map.tif");
  const std::vector<double> truth = read_band(folder / "east_height.tif");
  constexpr double kPixels = 31 * 32;
  double bias = 0, absolute = 0, squared = 0, mean = 0, variance = 0;
  for (size_t pixel = 0; pixel < map.size(); ++pixel) {
    if (std::isnan(truth[pixel])) continue;
    bias += (map[pixel] - truth[pixel]) / kPixels;
    absolute += std::abs(map[pixel] - truth[pixel]) / kPixels;
    squared += std::pow(map[pixel] - truth[pixel], 2) / kPixels;
    mean += truth[pixel] / kPixels;
  }
  for (const double value : truth) variance += std::isnan(value) ? 0 : std::pow(value - mean, 2) / kPixels;
  EXPECT_NEAR(bias, -1.5, 0.2);
  EXPECT_NEAR(squared, 4.5, 0.5);

  const json scores =
      json::parse(succeeds({"test", "run", "--image", "east.tif", "--label", "east_height.tif", "--json"}).out);
  EXPECT_EQ(scores["pixels"], kPixels);
  EXPECT_NEAR(scores["rmse"], std::sqrt(squared), 1e-4);
  EXPECT_NEAR(scores["mae"], absolute, 1e-4);
  EXPECT_NEAR(scores["bias"], bias, 1e-4);
  EXPECT_NEAR(scores["r2"], 1 - squared / variance, 1e-6);
  EXPECT_LT(scores["rmse_interval"][0], scores["rmse"]);
  EXPECT_GT(scores["rmse_interval"][1], scores["rmse"]);
  EXPECT_NEAR(scores["images"][0]["rmse"], std::sqrt(squared), 1e-4);
  EXPECT_NEAR(std::ranges::min(metrics("run", "val_rmse")), std::sqrt(squared), 1e-4);
  EXPECT_NEAR(metrics("run", "val_mean_absolute_error").back(), metrics("run", "val_mae").back(), 1e-3);
  EXPECT_TRUE(mentions(trained.out, {"Test scores: RMSE 2.", "95% intervals, from"}));
  EXPECT_TRUE(mentions(contents_of(folder / "run/report.html"), {"to map the quantity", "RMSE", "Truth"}));
  EXPECT_TRUE(mentions(succeeds({"info", "run/model.delta"}).out, {"the quantity height, from -499.75 to -400.25"}));
  const Texts ramp = attributes_in(contents_of(folder / "map.qml"), "item", "value");
  EXPECT_EQ((Texts{ramp.at(0), ramp.back()}), (Texts{"-499.75", "-400.25"}));
}

TEST_F(Quantities, TheMapIsAFloatCogWithNodataAndAveragedOverviews) {
  train("run", {"--set", "train.total_steps=2"});
  constexpr int kColumns = 600;
  RasterRecipe image = image_at(0, 0, 4, kColumns);
  image.nodata = 0;
  image.value = [](int row, int column, int) { return column < 3 ? 0 : 1 + (row * 50 + column * 7) % 200; };
  write_raster(folder / "wide.tif", image);
  succeeds({"classify", "run", "wide.tif", "-o", "map.tif", "--tile-size", "100"});

  const imagery::GdalDataset map = imagery::open_raster(folder / "map.tif");
  GDALRasterBandH band = GDALGetRasterBand(map.get(), 1);
  EXPECT_STREQ(GDALGetMetadataItem(map.get(), "LAYOUT", "IMAGE_STRUCTURE"), "COG");
  EXPECT_EQ(GDALGetRasterDataType(band), GDT_Float32);
  EXPECT_STREQ(GDALGetDescription(band), "height");
  EXPECT_TRUE(std::isnan(GDALGetRasterNoDataValue(band, nullptr)));
  ASSERT_EQ(GDALGetOverviewCount(band), 1);
  std::vector<double> half(kColumns / 2);
  ASSERT_EQ(GDALRasterIO(GDALGetOverview(band, 0), GF_Read, 0, 0, kColumns / 2, 1, half.data(), kColumns / 2, 1,
                         GDT_Float64, 0, 0),
            CE_None);
  const std::vector<double> full = read_band(folder / "map.tif");
  EXPECT_TRUE(std::isnan(full[2]) && std::isnan(half[0]));
  EXPECT_NEAR(half[1], (full[3] + full[kColumns + 3]) / 2, 1e-4);
  EXPECT_NEAR(half[299], (full[598] + full[599] + full[kColumns + 598] + full[kColumns + 599]) / 4, 1e-4);
}

TEST_F(Quantities, FinerLabelsAreAveragedAfterTheirNodataIgnoredValuesAndScale) {
  // Of each nine, the middle is 100, two are missing and six are 0, or 70 in the lower half.
  RasterRecipe fine{.rows = 96, .columns = 96, .type = GDT_Int16, .nodata = -1, .crs = kUtm};
  fine.transform = {{kUtmGrid[0], 10.0 / 3, 0, kUtmGrid[3], 0, -10.0 / 3}};
  fine.value = [](int row, int column, int) {
    const int place = row % 3 * 3 + column % 3;
    return place == 4 ? 100 : place == 0 ? -1 : place == 8 ? 101 : row < 48 ? 0 : 70;
  };
  fine.adjust = [](GDALDatasetH file) { GDALSetRasterScale(GDALGetRasterBand(file, 1), 0.07); };
  write_raster(folder / "fine.tif", fine);
  const json found = surveyed("fine.tif", {"--set", "dataset.labels.ignore=101"});
  EXPECT_EQ(found["labelled_pixels"], 32 * 32);
  EXPECT_NEAR(found["quantity"]["minimum"], 1.0, 1e-6);
  EXPECT_NEAR(found["quantity"]["maximum"], 5.2, 1e-6);
  EXPECT_NEAR(found["quantity"]["deviation"], 2.1, 1e-6);
}

TEST_F(Quantities, PolygonsGiveTheNumberInTheirField) {
  write_vectors(
      folder / "plots.gpkg",
      {{rectangle(0, 0, 4, 4), "-2.5,oak"}, {rectangle(8, 8, 4, 12), "7.5,ash"}, {rectangle(20, 0, 4, 4), ",elm"}},
      {"-a_srs", kUtm}, "metres,tree");
  const json plots = surveyed("plots.gpkg", {"--label-field", "metres"});
  EXPECT_EQ(plots["labelled_pixels"], 64);
  EXPECT_NEAR(plots["quantity"]["mean"], 5, 1e-9);
  const json all = surveyed("plots.gpkg", {"--label-field", "metres", "--label-background", "0"});
  EXPECT_EQ(all["labelled_pixels"], 32 * 32 - 16);

  const auto fails = [&](const Words& more, std::initializer_list<std::string> parts) {
    Words words{"train", "--image", "image.tif", "--label", "plots.gpkg"};
    words.insert(words.end(), more.begin(), more.end());
    return refuses(words, 1, parts);
  };
  EXPECT_TRUE(fails({"--label-field", "metres"}, {"-2.5", "--quantity NAME"}));
  EXPECT_TRUE(fails({"--quantity", "height"}, {"--label-field"}));
  EXPECT_TRUE(fails({"--quantity", "height", "--label-field", "tree"}, {"'ash', which is no number"}));
}

TEST_F(Quantities, WhatDoesNotSuitAQuantityIsRefusedBeforeTraining) {
  const auto fails = [&](const std::string& setting, std::initializer_list<std::string> parts) {
    return refuses({"train", "heights.yaml", "--set", setting}, 1, parts);
  };
  EXPECT_TRUE(fails("dataset.quantity=", {"not a whole number", "--quantity NAME"}));
  EXPECT_TRUE(fails("dataset.classes=2", {"dataset.classes is for classes"}));
  EXPECT_TRUE(fails("train.loss=poisson", {"does not suit a quantity", "huber"}));
  EXPECT_TRUE(fails("train.metrics=[accuracy]", {"needs classes"}));
  EXPECT_TRUE(
      fails("train.network.layers=[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 1, kernel_size: 1, activation: relu}]",
            {"ends in an activation"}));
  write_raster(folder / "filled.tif",
               floats_at(0, 32, 32, [](int row, int column, int) { return row == 0 ? -9999 : column; }));
  EXPECT_TRUE(fails("dataset.labels=filled.tif", {"hold -9999", "from 0 to 31", "dataset.labels.ignore=-9999"}));
  write_raster(folder / "flat.tif", floats_at(0, 32, 32, [](int, int, int) { return 1.5; }));
  EXPECT_TRUE(fails("dataset.labels=flat.tif", {"1.5 in every labelled pixel"}));
}

TEST_F(Quantities, OutputsThatNeedClassesAreRefused) {
  train("run", {"--set", "train.total_steps=2"});
  for (const auto& [flag, value] : {std::pair("--probabilities", "p.tif"),
                                    {"--confidence", "c.tif"},
                                    {"--polygons", "p.gpkg"},
                                    {"--areas", "a.csv"},
                                    {"--quicklook", "q.png"},
                                    {"--min-area", "4px"}}) {
    EXPECT_TRUE(refuses({"classify", "run", "east.tif", "-o", "map.tif", flag, value}, 1, {flag, "quantity 'height'"}));
  }
  EXPECT_TRUE(refuses({"classify", "run", "east.tif", "--noprob"}, 1, {"name its map with -o"}));
}

TEST_F(Quantities, ARunResumesExactlyAndItsModelIsExportedAndFineTuned) {
  train("whole");
  train("parts", {"--stop-after", "0.001s"});
  EXPECT_LT(json::parse(contents_of(folder / "parts/run.json"))["step"], 150);
  EXPECT_EQ(json::parse(contents_of(folder / "parts/run.json"))["task"], "quantity");
  train("parts", {"--resume"});
  EXPECT_EQ(model_of("parts"), model_of("whole"));

  succeeds({"export", "whole", "model.h5"});
  succeeds({"export", "model.h5", "back.delta"});
  EXPECT_EQ(contents_of(folder / "back.delta"), model_of("whole"));

  // Labels of another mean must not move the output of weights that have not been trained on them.
  train("tuned", {"--init", "whole", "--steps", "0", "--image", "east.tif", "--label", "east_height.tif"});
  EXPECT_NEAR(metrics("tuned", "val_rmse").at(0), std::ranges::min(metrics("whole", "val_rmse")), 1e-4);
  EXPECT_TRUE(refuses({"train", "--init", "whole", "--image", "image.tif", "--label", "image.tif"}, 1,
                      {"--quantity 'height'", "dataset.classes"}));
}

TEST_F(Quantities, TheBuiltInNetworkNeedsNoConfigAndTurnsIntoAClassifierAndBack) {
  const Words data = {"--image", "image.tif", "--epochs", "2", "--batch-size", "2"};
  const auto run = [&](Words words) {
    words.insert(words.begin(), data.begin(), data.end());
    words.insert(words.begin(), "train");
    succeeds(words);
    return json::parse(succeeds({"info", "--json", words.back() + "/model.delta"}).out);
  };
  write_raster(folder / "mask.tif", floats_at(0, 32, 32, [](int row, int, int) { return row / 16; }));
  const auto output_of = [](const json& info) { return (info.is_array() ? info[0] : info)["output"]; };
  EXPECT_EQ(output_of(run({"--label", "height.tif", "--quantity", "height", "--output-dir", "a"}))["kind"], "quantity");
  EXPECT_EQ(
      output_of(run({"--label", "mask.tif", "--init", "a", "--set", "dataset.classes=2", "--output-dir", "b"}))["kind"],
      "classes");
  EXPECT_EQ(output_of(run({"--label", "height.tif", "--quantity", "depth", "--init", "b", "--output-dir",
                           "c"}))["quantity"]["name"],
            "depth");
}

TEST_F(Quantities, ABatchsTargetsTurnWithItsImages) {
  const json batch = json::parse(succeeds({"data", "heights.yaml", "--json"}).out);
  EXPECT_GE(batch["quantity"]["minimum"], -499.76);
  EXPECT_LE(batch["quantity"]["maximum"], -400.24);
  train("run", {"--set", "train.augmentations=[random_quarter_turn, {random_translate: {max_pixels: 3}}]", "--set",
                "train.loss=huber", "--set", "train.metrics=[rmse]"});
  EXPECT_LT(metrics("run", "rmse").back(), 1);
}

}  // namespace
}  // namespace delta::testing
