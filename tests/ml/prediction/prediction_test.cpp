#include <cmath>

#include "base/rounding.h"
#include "config/yaml.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/tensor/random.h"
#include "ml/networks/network_graph.h"
#include "ml/prediction/predictor.h"
#include "ml/prediction/scoring.h"
#include "nasa/map_outputs.h"
#include "tests/support/checks.h"
#include "tests/support/rasters.h"
#include "tests/support/sharing_threads.h"
#include "workflows/mapping/batch.h"
#include "workflows/mapping/outputs.h"

namespace delta::ml {
namespace {

using imagery::Size;
using testing::fails_with;
using testing::mentions;
using testing::names_in;
using testing::RasterRecipe;
using testing::read_band;
using testing::write_raster;
using Names = std::vector<std::string>;

// Stride 4, with a skip, a dilation and an even kernel, so that the halo is wide and lopsided.
constexpr const char* kPadded = R"(
- Input: {shape: [~, ~, 1]}
- Conv2D: {filters: 2, kernel_size: 3, padding: same, activation: relu, bias_initializer: ones, name: skip}
- MaxPooling2D:
- Conv2D: {filters: 2, kernel_size: 4, strides: 2, padding: same}
- Conv2D: {filters: 2, kernel_size: 3, dilation_rate: 2, padding: same, bias_initializer: ones}
- Conv2DTranspose: {filters: 2, kernel_size: 3, strides: 2, padding: same}
- UpSampling2D: {name: up}
- Concatenate: {inputs: [skip, up]}
- Conv2D: {filters: 2, kernel_size: 1}
- Softmax:
)";

// Loses three pixels on each side.
constexpr const char* kUnpadded = R"(
- Input: {shape: [~, ~, 1]}
- Conv2D: {filters: 2, kernel_size: 3}
- MaxPooling2D:
- Conv2D: {filters: 2, kernel_size: 3}
- UpSampling2D:
- Softmax:
)";

constexpr const char* kPerPixel = "[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 2, kernel_size: 1, name: head}]";

double noise(int row, int column, int) { return RandomStream(1, row, column, "scene").uniform(1, 9); }

class Prediction : public ::testing::Test {
 protected:
  void use_network(const char* layers) {
    model = {.network = read_layers(config::parse_yaml(layers)),
             .inputs = {.file_bands = 1, .bands = {{.mean = 5, .deviation = 2, .minimum = 1, .maximum = 9}}},
             .classes = imagery::make_class_table({{10, "low"}, {80, "high"}}),
             .tile_size = {32, 32}};
    shape = measure_network(model.network, 1, {32, 32});
    engine = std::make_unique<Engine>(make_cpu_backend(1));
    store_weights(initial_weights(shape.weights, 3), *engine);
  }

  // Values above 5 are "high": the logits are 0 and value - 5.
  void use_threshold() {
    use_network(kPerPixel);
    store_weights({{"head/kernel", {{1, 1, 1, 2}, {0, 2}}}}, *engine);
  }

  void classify_scene(const RasterRecipe& recipe, std::optional<int64_t> tile_size = {}) {
    map_batch(*engine, model,
              {{{write_raster(folder / "scene.tif", recipe)}, {{map}, {probabilities, Content::probabilities}}}},
              {tile_size});
  }

  // The second class's probability from one run of the network on the whole, extended scene; NaN in the margin.
  std::vector<double> whole_scene(Size size) {
    const Extent stride = shape.footprint.stride;
    const Extent extended{round_up(size.rows, stride.rows), round_up(size.columns, stride.columns)};
    std::vector<float> input(extended.area());
    for (int row = 0; row < size.rows; ++row) {
      for (int column = 0; column < size.columns; ++column) {
        input[row * extended.columns + column] = static_cast<float>((noise(row, column, 0) - 5) / 2);
      }
    }
    const auto machine = engine->load(inference_graph(model.network, Shape::image(1, extended, 1)));
    machine->let(kImagesInput, TensorView::of(Shape::image(1, extended, 1), input.data()));
    machine->run();
    const TensorView& output = machine->output(kProbabilitiesOutput);
    const Extent kept = output.shape().extent();
    const int64_t margin = (extended.rows - kept.rows) / 2;
    std::vector<double> result(size.area(), NAN);
    for (int64_t row = 0; row < std::min(kept.rows, size.rows - margin); ++row) {
      for (int64_t column = 0; column < std::min(kept.columns, size.columns - margin); ++column) {
        result[(row + margin) * size.columns + column + margin] = output.at((row * kept.columns + column) * 2 + 1);
      }
    }
    return result;
  }

  void expect_seamless(Size size, const std::vector<std::optional<int64_t>>& tile_sizes) {
    const std::vector<double> expected = whole_scene(size);
    for (const std::optional<int64_t> tile_size : tile_sizes) {
      classify_scene({static_cast<int>(size.rows), static_cast<int>(size.columns), 1, GDT_Float32, noise}, tile_size);
      const std::vector<double> actual = read_band(probabilities, 2);
      const auto same = [](double a, double b) { return std::abs(a - b) < 1e-4 || (std::isnan(a) && std::isnan(b)); };
      EXPECT_TRUE(std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(), same))
          << describe(size) << " in tiles of " << tile_size.value_or(0);
    }
  }

  testing::ScratchFolder folder;
  testing::CapturedLog log;
  std::filesystem::path map = folder / "map.tif";
  std::filesystem::path probabilities = folder / "probabilities.tif";
  Model model;
  NetworkShape shape;
  std::unique_ptr<Engine> engine;
};

TEST_F(Prediction, ManyThreadsGiveTheMapOfAThreshold) {
  const testing::SharingThreads threads(7);
  use_threshold();
  const auto value = [](int row, int column, int) { return (row * 5 + column * 3) % 4 * 3; };
  const RasterRecipe recipe{600, 700, 1, GDT_UInt16, value, 0};
  map_batch(*engine, model, {{{write_raster(folder / "scene.tif", recipe)}, {{map}}}}, {.tile_size = 300});
  std::vector<double> expected;
  for (int index = 0; index < 600 * 700; ++index)
    expected.push_back(std::array{255, 10, 80, 80}[value(index / 700, index % 700, 0) / 3]);
  EXPECT_TRUE(read_band(map) == expected);
}

TEST(Tiling, SerpentineOrderReversesEveryOtherRow) {
  const std::vector<Tile> tiles = serpentine_order(cut_into_tiles({30, 20}, {}, {10, 10}));
  std::vector<int64_t> corners;
  for (const Tile& tile : tiles) corners.push_back(100 * tile.piece.row + tile.piece.column);
  EXPECT_EQ(corners, (std::vector<int64_t>{0, 10, 1010, 1000, 2000, 2010}));
}

TEST(Tiling, PiecesCoverTheSceneOnceFromAlignedInputsOfOneSize) {
  const Footprint footprint{.stride = {8, 1}, .before = {16, 0}, .after = {24, 0}};
  for (int64_t rows = 1; rows < 200; ++rows) {
    for (const int64_t piece : {1, 24, 61}) {
      const std::vector<Tile> tiles = cut_into_tiles({rows, 1}, footprint, {piece, 1});
      int64_t reached = 0;
      for (const Tile& tile : tiles) {
        ASSERT_EQ(tile.piece.row, reached);
        reached = tile.piece.end_row();
        ASSERT_EQ(tile.input.size(), tiles[0].input.size());
        ASSERT_TRUE(tile.input.row % 8 == 0 && tile.input.rows % 8 == 0 &&
                    tile.input.rows <= std::max<int64_t>(piece, 8) + 40);
        ASSERT_LE(tile.input.row, std::max<int64_t>(0, tile.piece.row - 16));
        ASSERT_GE(tile.input.end_row(), std::min(round_up(rows, 8), reached + 24));
        ASSERT_LE(tile.input.end_row(), round_up(rows, 8));
      }
      ASSERT_EQ(reached, rows);
    }
  }
}

TEST_F(Prediction, ProbabilitiesDoNotDependOnTiling) {
  use_network(kPadded);
  expect_seamless({513, 301}, {128, 256});
  expect_seamless({56, 67}, {std::nullopt, 128, 13});
  expect_seamless({1, 1}, {std::nullopt, 128});
  expect_seamless({3, 401}, {128, 256});
}

TEST_F(Prediction, UnpaddedConvolutionsLeaveAMarginOfNodata) {
  use_network(kUnpadded);
  expect_seamless({45, 62}, {std::nullopt, 16, 3});
  const std::vector<double> classes = read_band(map);
  EXPECT_EQ(classes[2 * 62 + 3], 255);
  EXPECT_NE(classes[3 * 62 + 3], 255);
  EXPECT_TRUE(fails_with([&] { classify_scene({.rows = 5, .value = noise}); }, {"scene.tif", "margin"}));
}

TEST_F(Prediction, TheMapHoldsClassValuesAndIsNodataExactlyWhereTheImageIs) {
  use_threshold();
  const auto value = [](int row, int column, int) { return row + column < 40 ? 0 : 2 + column % 2 * 6; };
  classify_scene({.rows = 40, .columns = 50, .value = value, .nodata = 0}, 16);
  const std::vector<double> classes = read_band(map);
  const std::vector<double> high = read_band(probabilities, 2);
  for (int index = 0; index < 40 * 50; ++index) {
    const int raw = value(index / 50, index % 50, 0);
    ASSERT_EQ(classes[index], raw == 0 ? 255 : raw == 2 ? 10 : 80);
    ASSERT_TRUE(raw == 0 ? std::isnan(high[index]) : std::abs(high[index] - 1 / (1 + std::exp(5 - raw))) < 1e-6);
  }
  EXPECT_EQ(log.text().find("warning"), std::string::npos) << log.text();
}

TEST_F(Prediction, ACollarGivesOneMapHoweverItIsMarked) {
  use_network(kPadded);
  const auto collared = [&](double collar, std::optional<double> nodata) {
    classify_scene({30, 30, 1, GDT_Float32,
                    [=](int row, int column, int) { return row + column < 25 ? collar : noise(row, column, 0); },
                    nodata});
    std::vector<double> values = read_band(probabilities);
    std::replace_if(
        values.begin(), values.end(), [](double value) { return std::isnan(value); }, -1);
    return values;
  };
  EXPECT_TRUE(collared(0, 0) == collared(NAN, {}));
  EXPECT_TRUE(collared(-9999, -9999) == collared(NAN, {}));
}

TEST_F(Prediction, OtherUnitsGetAWarningUnlessTheFileDeclaresItsScale) {
  use_threshold();
  RasterRecipe recipe{.type = GDT_Float32,
                      .value = [](int row, int column, int) { return noise(row, column, 0) / 10'000; }};
  recipe.adjust = [](GDALDatasetH dataset) { GDALSetRasterScale(GDALGetRasterBand(dataset, 1), 10'000); };
  classify_scene(recipe);
  EXPECT_EQ(log.text().find("range"), std::string::npos);
  recipe.adjust = {};
  model.inputs.bands[0].minimum = 0;
  classify_scene(recipe);
  EXPECT_TRUE(mentions(log.text(), {"scene.tif", "far from the range"}));
}

TEST_F(Prediction, ATileTooLargeForMemoryIsRefusedFirst) {
  use_network(kPadded);
  const RasterRecipe vast{
      500'000, 500'000, 1,  GDT_Byte, {},      {},
      {},      {},      {}, {},       "GTiff", {"TILED=YES", "BLOCKXSIZE=8192", "BLOCKYSIZE=8192", "SPARSE_OK=TRUE"}};
  EXPECT_TRUE(fails_with([&] { classify_scene(vast, 500'000); }, {"memory", "--tile-size"}));
  EXPECT_EQ(names_in(folder.path()), Names{"scene.tif"});
}

TEST_F(Prediction, AFileThatBreaksOffLeavesNoOutput) {
  use_threshold();
  const auto path = write_raster(folder / "cut.tif", {.rows = 900, .columns = 40, .value = noise});
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 100);
  EXPECT_TRUE(fails_with(
      [&] {
        map_batch(*engine, model, {{{path}, {{map}, {probabilities, Content::probabilities}}}}, {64});
      },
      {"cut.tif", "truncated"}));
  EXPECT_EQ(names_in(folder.path()), Names{"cut.tif"});
}

TEST_F(Prediction, ScoresPoolTheLabelledValidPixels) {
  use_threshold();
  const double values[] = {2, 8, 8, 0, 8};
  const double labels[] = {10, 80, 10, 80, 0};
  DatasetSettings settings;
  settings.images.selection.files = {write_raster(
      folder / "image.tif", {300, 5, 1, GDT_Byte, [&](int, int column, int) { return values[column]; }, 0})};
  settings.labels.selection.files = {write_raster(
      folder / "labels.tif", {300, 5, 1, GDT_Byte, [&](int, int column, int) { return labels[column]; }, 0})};
  const Evaluation result =
      score_dataset(*engine, model, survey_scoring_data(settings, model.inputs, model.classes, "test"));
  EXPECT_EQ(result.confusion.at(0, 0), 300);
  EXPECT_EQ(result.confusion.at(0, 1), 300);
  EXPECT_EQ(result.confusion.at(1, 0), 0);
  EXPECT_EQ(result.confusion.at(1, 1), 300);
}

TEST(Scoring, CountsClassesThatShareATargetAsOne) {
  ConfusionMatrix confusion = confusion_for({.output = {classes_task(), false, {{0}, {1}, {0}}}});
  confusion.add(std::vector{0, 1, 2, 2}, std::vector{0, 0, 0, 0});
  const Scores scores = compute_scores(confusion);
  EXPECT_EQ(scores.classes[0].iou, 0.75);
  EXPECT_FALSE(scores.classes[2].iou);
  EXPECT_EQ(scores.mean_iou, 0.375);
}

std::vector<MapJob> plan(const imagery::FoundFiles& images, const OutputRequest& request,
                         const MapSettings& settings = {}) {
  BatchLog log{Fingerprint()};
  return plan_outputs(images, request, settings, log);
}

TEST(Outputs, AreNamedAfterTheImagesAndNeverClash) {
  const testing::ScratchFolder folder;
  const auto image = folder.write("in/a.tif", "");
  folder.write("in/west/b.jp2", "");
  const imagery::FoundFiles one = imagery::find_files({.files = {image}});
  const imagery::FoundFiles two = imagery::find_files({.files = {folder / "in"}});

  EXPECT_EQ(plan(one, {nasa::name_of_model("models/crops.delta")})[0].files[0].path, "a_crops.tif");
  const MapJob second = plan(two, {"m", folder / "out", folder / "out"})[1];
  EXPECT_EQ(second.files[0].path, folder / "out/west/b.tif");
  EXPECT_EQ(second.files.at(1).path, folder / "out/west/b_probabilities.tif");

  std::filesystem::create_directories(folder / "scene.v2");
  for (const auto& [name, map] : {std::pair{"x.tar.gz", "x.tif"},
                                  {"x.SAFE", "x.tif"},
                                  {"x.SAFE.zip", "x.tif"},
                                  {"x.y.tif?key=a.b", "x.y.tif"},
                                  {"scene.v2", "scene.v2.tif"}}) {
    EXPECT_EQ(plan({{{folder / name, name}}}, {"m", folder / "out"})[0].files[0].path, folder / "out" / map);
  }

  EXPECT_TRUE(fails_with([&] { plan(two, {"m", folder / "x.tif"}); }, {"2 images", "folder"}));
  EXPECT_TRUE(fails_with([&] { plan(one, {"m", folder / "x.png"}); }, {"GeoTIFF"}));
  EXPECT_TRUE(fails_with([&] { plan(one, {"m", folder / "x.tif", folder / "x.tif"}); }, {"both be written"}));
  std::filesystem::create_directory_symlink(folder / "in", folder / "link");
  EXPECT_TRUE(fails_with([&] { plan(one, {"m", folder / "link"}, {.overwrite = true}); }, {"is an input"}));
  EXPECT_TRUE(fails_with([&] { plan(one, {"m", folder.write("old.tif", "")}); }, {"--overwrite"}));
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

}  // namespace
}  // namespace delta::ml
