// Maps of chunk networks and of those that need all of their input, and the window rules of the remapping layers.
#include <cmath>

#include "config/yaml.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "imagery/rasters/raster_cache.h"
#include "ml/prediction/map_scene.h"
#include "tests/support/checks.h"
#include "tests/support/rasters.h"

namespace delta::ml {
namespace {

using imagery::Size;

double ground(int row, int column, int) { return (row * 7 + column * column * 3) % 11; }

struct Options {
  std::optional<int64_t> tile_size;
  std::optional<int64_t> overlap;
};

// The one output of a network whose weights are all 1; NaN where it gives none.
std::vector<float> map_of(const std::string& layers, Extent tile, Size size, const Options& options = {}) {
  const testing::ScratchFolder folder;
  const Model model{.network = read_layers(config::parse_yaml(layers)),
                    .inputs = {.file_bands = 1, .bands = {{}}},
                    .tile_size = tile,
                    .output = {.task = reconstruction_task(), .logits = false}};
  Weights weights = initial_weights(model.shape().weights, 0);
  for (auto& [name, weight] : weights) std::ranges::fill(weight.values, 1.0F);
  Engine engine(make_cpu_backend(1));
  store_weights(weights, engine);
  const auto path = testing::write_raster(
      folder / "a.tif", {static_cast<int>(size.rows), static_cast<int>(size.columns), 1, GDT_Float32, ground});
  const imagery::Scene scene =
      open_for_model(imagery::read_raster_info(path), model.inputs, std::make_shared<imagery::RasterCache>(1 << 20));

  Predictor predictor(engine, model, {.overlap = options.overlap});
  std::vector<float> map(size.area(), NAN);
  const auto keep = [&](const MapPiece& piece) {
    for (int64_t at = 0; at < piece.window.area(); ++at) {
      map[(piece.window.row + at / piece.window.columns) * size.columns + piece.window.column +
          at % piece.window.columns] = piece.probabilities[at];
    }
  };
  Progress progress("", 1, "");
  map_scene(predictor, {scene, predictor.plan(size, options.tile_size)}, {keep}, progress);
  return map;
}

::testing::AssertionResult agree(const std::vector<float>& first, const std::vector<float>& second) {
  for (size_t at = 0; at < first.size(); ++at) {
    if (std::abs(first[at] - second[at]) < 1e-4 || (std::isnan(first[at]) && std::isnan(second[at]))) continue;
    return ::testing::AssertionFailure() << "at " << at << ": " << first[at] << " and " << second[at];
  }
  return ::testing::AssertionSuccess();
}

std::vector<float> ground_within(Size size, int64_t margin) {
  std::vector<float> values(size.area(), NAN);
  for (int row = margin; row < size.rows - margin; ++row) {
    for (int column = margin; column < size.columns - margin; ++column)
      values[row * size.columns + column] = ground(row, column, 0);
  }
  return values;
}

TEST(Patchwork, ChunksLandWhereTheirMiddlesAre) {
  const std::string middle =
      "[Input: {shape: [7, 7, 1]}, Cropping2D: {cropping: 2}, Flatten, Reshape: {target_shape: [3, 3, 1]}]";
  for (const Size size : {Size{7, 7}, Size{13, 16}, Size{23, 9}}) {
    for (const Options options : {Options{}, Options{1}, Options{5, 2}}) {
      EXPECT_TRUE(agree(map_of(middle, {7, 7}, size, options), ground_within(size, 2))) << describe(size);
    }
  }
}

TEST(Patchwork, AChunkWithOneOutputIsRunAtEveryPixel) {
  const std::vector<float> sums = map_of("[Input: {shape: [3, 3, 1]}, Flatten, Dense: {units: 1}]", {3, 3}, {9, 12});
  EXPECT_TRUE(
      agree(sums, map_of("[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 1, kernel_size: 3}]", {8, 8}, {9, 12})));
}

TEST(Patchwork, BlendsSmoothlyAndDoesNotDependOnItsPieces) {
  const std::string means = "[Input: {shape: [~, ~, 1]}, RepeatedGlobalAveragePooling2D]";
  const Size size{8, 37};
  const std::vector<float> blended = map_of(means, {8, 16}, size, {.overlap = 8});
  EXPECT_TRUE(agree(blended, map_of(means, {8, 16}, size, {1, 8})));
  const auto mean_of = [](int rows, int from, int to) {
    double sum = 0;
    for (int at = 0; at < rows * (to - from); ++at) sum += ground(at % rows, from + at / rows, 0);
    return sum / (rows * (to - from));
  };
  EXPECT_NEAR(blended[0], mean_of(8, 0, 16), 1e-5);
  EXPECT_NEAR(blended[10], (6 * mean_of(8, 0, 16) + 3 * mean_of(8, 8, 24)) / 9, 1e-5);
  EXPECT_NEAR(blended[36], mean_of(8, 21, 37), 1e-5);
  // No padding enters the mean of a scene that is smaller than a tile.
  EXPECT_NEAR(map_of(means, {8, 16}, {5, 6})[0], mean_of(5, 0, 6), 1e-5);
}

TEST(Seams, AreAbsentWithPaddingAveragingAndBilinearUpSampling) {
  const std::string layers =
      "[Input: {shape: [~, ~, 1]}, ReflectionPadding2D: {padding: [2, 1]}, DepthwiseConv2D: {kernel_size: [3, 5]}, "
      "AveragePooling2D: {pool_size: 4, strides: [2, 3], padding: same}, ZeroPadding2D, "
      "UpSampling2D: {size: [2, 3], interpolation: bilinear}, Cropping2D: {cropping: [[3, 1], [2, 4]]}]";
  for (const int64_t tile_size : {1, 7, 12}) {
    EXPECT_TRUE(agree(map_of(layers, {12, 12}, {37, 50}), map_of(layers, {12, 12}, {37, 50}, {tile_size})))
        << tile_size;
  }
}

}  // namespace
}  // namespace delta::ml
