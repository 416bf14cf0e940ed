// Maps that are averaged over views and over models, against the plain maps that they are made of.
#include <cmath>

#include "config/yaml.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/tensor/random.h"
#include "ml/prediction/partners.h"
#include "tests/support/checks.h"
#include "tests/support/rasters.h"
#include "workflows/mapping/batch.h"

namespace delta::ml {
namespace {

using Values = std::vector<double>;

// Its even kernel makes the halo lopsided.
constexpr const char* kPadded =
    R"([Input: {shape: [~, ~, 1]}, Conv2D: {filters: 3, kernel_size: 4, strides: 2, padding: same},
  MaxPooling2D, Conv2D: {filters: 2, kernel_size: [4, 2], padding: same}, UpSampling2D: {size: 4, interpolation: bilinear}])";
constexpr const char* kUnpadded = R"([Input: {shape: [~, ~, 1]}, Conv2D: {filters: 2, kernel_size: 3}, MaxPooling2D,
  Conv2D: {filters: 2, kernel_size: 3}, UpSampling2D])";
constexpr const char* kChunks = "[Input: {shape: [6, 6, 1]}, Conv2D: {filters: 2, kernel_size: 3}]";

Model model_of(const char* layers, double mean = 5) {
  Model model{.network = read_layers(config::parse_yaml(layers)),
              .inputs = {.file_bands = 1, .bands = {{.mean = mean, .deviation = 2, .minimum = 1, .maximum = 9}}},
              .classes = imagery::make_class_table({{10, "low"}, {80, "high"}})};
  model.tile_size = chunk_size(model.network).value_or(Extent{32, 32});
  model.weights = initial_weights(model.shape().weights, static_cast<uint64_t>(mean));
  return model;
}

::testing::AssertionResult agree(const Values& actual, const Values& expected) {
  for (size_t at = 0; at < expected.size(); ++at) {
    if (std::abs(actual[at] - expected[at]) < 1e-4 || (std::isnan(actual[at]) && std::isnan(expected[at]))) continue;
    return ::testing::AssertionFailure() << actual[at] << " for " << expected[at] << " at pixel " << at;
  }
  return ::testing::AssertionSuccess();
}

class AveragedMaps : public ::testing::Test {
 protected:
  // The second class's probability, of the scene written in a view and turned back.
  Values probabilities(const Model& model, const MapSettings& settings = {}, int view = 0) {
    const int turned_rows = (view & 4) != 0 ? columns : rows;
    const int turned_columns = (view & 4) != 0 ? rows : columns;
    const auto upright = [=, this](int row, int column) {
      if ((view & 1) != 0) row = turned_rows - 1 - row;
      if ((view & 2) != 0) column = turned_columns - 1 - column;
      return (view & 4) != 0 ? column * columns + row : row * columns + column;
    };
    const auto value = [&](int row, int column, int) {
      return RandomStream(1, upright(row, column), 0, "scene").uniform(1, 9);
    };
    Engine engine(make_cpu_backend(1));
    store_weights(model.weights, engine);
    const auto scene =
        testing::write_raster(folder / "scene.tif", {turned_rows, turned_columns, 1, GDT_Float32, value});
    map_batch(engine, model, {{{scene}, {{folder / "map.tif"}, {folder / "p.tif", Content::probabilities}}}}, settings);
    const Values turned = testing::read_band(folder / "p.tif", 2);
    Values values(turned.size());
    for (int at = 0; at < rows * columns; ++at) values[upright(at / turned_columns, at % turned_columns)] = turned[at];
    return values;
  }

  testing::ScratchFolder folder;
  testing::CapturedLog log;
  int rows = 84;
  int columns = 100;
};

TEST_F(AveragedMaps, ViewsGiveTheMeanOfTheMapsOfTheTurnedScenesInAnyTiles) {
  for (const char* layers : {kPadded, kUnpadded, kChunks}) {
    // So that the chunks' grid is the same from both ends.
    if (layers == kChunks) rows = 30, columns = 42;
    const Model model = model_of(layers);
    Values expected(static_cast<size_t>(rows) * columns);
    for (int view = 0; view < 8; ++view) {
      const Values one = probabilities(model, {}, view);
      for (size_t at = 0; at < one.size(); ++at) expected[at] += one[at] / 8;
    }
    ASSERT_FALSE(agree(probabilities(model), expected));
    for (const int64_t tile : {13, 500})
      EXPECT_TRUE(agree(probabilities(model, {.tile_size = tile, .averaging = {true}}), expected)) << layers << tile;
  }
}

TEST_F(AveragedMaps, ModelsOfOtherNetworksAndInputsGiveTheMeanOfThoseThatReachAPixel) {
  rows = 61;
  columns = 75;
  const std::vector<Model> models = {model_of(kPadded), model_of(kUnpadded, 4), model_of(kChunks, 6),
                                     model_of(kPadded, 7)};
  for (const bool averages_views : {false, true}) {
    Values sums(static_cast<size_t>(rows) * columns);
    Values counts(sums.size());
    MapSettings settings{.averaging = {averages_views}};
    for (const Model& model : models) {
      const Values one = probabilities(model, {.averaging = {averages_views}});
      for (size_t at = 0; at < one.size(); ++at) {
        if (!std::isnan(one[at])) sums[at] += one[at], counts[at] += 1;
      }
      const int number = static_cast<int>(&model - models.data());
      if (number > 0)
        settings.averaging.partners.push_back(std::make_shared<Model>(as_partner(model, models[0], "m", number)));
    }
    for (size_t at = 0; at < sums.size(); ++at) sums[at] /= counts[at];
    for (const int64_t tile : {11, 500}) {
      settings.tile_size = tile;
      EXPECT_TRUE(agree(probabilities(models[0], settings), sums)) << averages_views << " " << tile;
    }
  }
}

TEST_F(AveragedMaps, QuantitiesAreAveragedInTheirUnits) {
  const auto constant = [](double mean, double deviation) {
    Model model = model_of(
        "[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 1, kernel_size: 1, kernel_initializer: zeros, bias_initializer: "
        "ones}]");
    model.classes.clear();
    model.output = {.task = quantity_task({"height", mean, deviation, 0, 100}), .logits = false};
    return model;
  };
  const Model first = constant(10, 2);
  Engine engine(make_cpu_backend(1));
  store_weights(first.weights, engine);
  const auto scene = testing::write_raster(folder / "scene.tif", {.value = [](int, int, int) { return 5; }});
  map_batch(engine, first, {{{scene}, {{folder / "map.tif"}}}},
            {.averaging = {.partners = {std::make_shared<Model>(as_partner(constant(30, 8), first, "m", 1))}}});
  EXPECT_EQ(testing::read_band(folder / "map.tif"), Values(64, (12 + 38) / 2.0));
}

TEST_F(AveragedMaps, OtherClassesAndAnOutputOffCentreAreRefused) {
  Model other = model_of(kPadded);
  std::swap(other.classes[0].name, other.classes[1].name);
  EXPECT_TRUE(testing::fails_with([&] { as_partner(other, model_of(kPadded), "other.delta", 1); },
                                  {"'other.delta' gives the classes 10 (high), 80 (low)", "10 (low), 80 (high)"}));
  const Model uneven = model_of("[Input: {shape: [4, 4, 1]}, Conv2D: {filters: 2, kernel_size: 4}]");
  EXPECT_TRUE(testing::fails_with([&] { probabilities(uneven, {.averaging = {true}}); }, {"--tta", "not centred"}));
}

}  // namespace
}  // namespace delta::ml
