// Arrays in memory, against the maps of the same pixels in a file.
#include "workflows/mapping/predict.h"

#include <cmath>

#include "config/layers/layering.h"
#include "config/yaml.h"
#include "delta/tensor/random.h"
#include "ml/novelty/description.h"
#include "runs/config/options.h"
#include "tests/support/checks.h"
#include "tests/support/rasters.h"
#include "workflows/mapping/classify.h"

namespace delta::ml {
namespace {

constexpr int kBands = 3;

// With a corner of nodata, and one pixel that lacks a single band.
double ground(int row, int column, int band) {
  if (row + column < 40 || (row == 50 && column == 50 && band == 1)) return NAN;
  return RandomStream(1, row, column * kBands + band, "scene").uniform(1, 9);
}

Model model_with_outputs(int outputs) {
  const std::string layers =
      "[Input: {shape: [~, ~, 3]}, Conv2D: {filters: 4, kernel_size: 3, strides: 2, padding: same}, "
      "UpSampling2D, Conv2D: {kernel_size: 3, padding: same, filters: " +
      std::to_string(outputs) + "}]";
  Model model{
      .network = read_layers(config::parse_yaml(layers)), .inputs = {.file_bands = kBands}, .tile_size = {32, 32}};
  for (int number = 1; number <= kBands; ++number)
    model.inputs.bands.push_back({.number = number, .mean = 4.0 + number, .deviation = 2, .minimum = 1, .maximum = 9});
  model.weights = initial_weights(model.shape().weights, 3);
  return model;
}

Model model_of_classes() {
  Model model = model_with_outputs(3);
  model.classes = imagery::make_class_table({{10, "low"}, {20, "middle"}, {80, "high"}});
  return model;
}

class ArrayPrediction : public ::testing::Test {
 protected:
  config::Config config_with(const std::vector<std::string>& assignments) const {
    config::Layers layers;
    for (const std::string& assignment : assignments) layers.overrides.push_back(config::parse_assignment(assignment));
    return config::load_layers(config_schema(), layers);
  }

  PredictResult predict_array(const Model& model, bool wants_probabilities) const {
    std::vector<float> values;
    for (int at = 0; at < kBands * rows * columns; ++at)
      values.push_back(static_cast<float>(ground(at / columns % rows, at % columns, at / (rows * columns))));
    return predict(model, {{values, kBands, rows, columns}, config_with(settings), wants_probabilities, tile_size});
  }

  void classify_file(const Model& model, bool wants_probabilities) const {
    const auto image = testing::write_raster(folder / "scene.tif", {rows, columns, kBands, GDT_Float32, ground, NAN});
    std::vector<std::string> assignments = settings;
    assignments.push_back("evaluate.images=" + image.string());
    assignments.push_back("evaluate.output=" + map.string());
    if (wants_probabilities) assignments.push_back("evaluate.probabilities=" + probabilities.string());
    conclude(
        classify(model,
                 {.model = "m.delta", .config = config_with(assignments), .overwrite = true, .tile_size = tile_size})
            .images);
  }

  void expect_values_of(const std::filesystem::path& file, int bands, const PredictResult& result) const {
    std::vector<double> expected;
    for (int band = 1; band <= bands; ++band)
      std::ranges::copy(testing::read_band(file, band), back_inserter(expected));
    const auto is_same = [](double first, double second) {
      return first == second || (std::isnan(first) && std::isnan(second));
    };
    EXPECT_TRUE(std::ranges::equal(result.values, expected, is_same));
    EXPECT_TRUE(std::isnan(result.values.front()) && std::isfinite(result.values.back()));
  }

  void expect_same_classes_and_probabilities() const {
    const Model model = model_of_classes();
    classify_file(model, true);
    const PredictResult result = predict_array(model, true);
    std::vector<double> values;
    for (const int32_t index : result.classes)
      values.push_back(index == imagery::kNoClass ? 255 : static_cast<double>(model.classes[index].value));
    EXPECT_TRUE(values == testing::read_band(map));
    for (const double value : {10, 20, 80, 255}) EXPECT_GT(std::ranges::count(values, value), 0);
    expect_values_of(probabilities, 3, result);
  }

  testing::ScratchFolder folder;
  testing::CapturedLog log;
  std::filesystem::path map = folder / "map.tif";
  std::filesystem::path probabilities = folder / "probabilities.tif";
  std::vector<std::string> settings;
  std::optional<int64_t> tile_size;
  int rows = 71;
  int columns = 93;
};

TEST_F(ArrayPrediction, GivesTheClassesAndProbabilitiesOfTheFileOverSeveralTiles) {
  tile_size = 24;
  expect_same_classes_and_probabilities();
}

TEST_F(ArrayPrediction, IsReadAndAveragedAsTheConfigSays) {
  const std::vector<int32_t> plain = predict_array(model_of_classes(), false).classes;
  for (const char* setting : {"evaluate.tta=true", "dataset.images.scale=0.8"}) {
    settings = {setting};
    expect_same_classes_and_probabilities();
    EXPECT_FALSE(predict_array(model_of_classes(), false).classes == plain) << setting;
  }
}

TEST_F(ArrayPrediction, StatesItsUnfamiliarShareAndStopsIfThatIsMostOfIt) {
  Model model = model_of_classes();
  EXPECT_FALSE(predict_array(model, false).unfamiliar_share);
  PixelGroup seen;
  for (int at = 0; at < 3000; ++at) seen.push_back(static_cast<float>(ground(100, at / kBands, at % kBands)));
  model.inputs.seen = describe_pixels(model.inputs, {seen});
  EXPECT_LT(predict_array(model, false).unfamiliar_share.value(), 0.05);
  settings = {"dataset.images.offset=20"};
  EXPECT_TRUE(testing::fails_with([&] { predict_array(model, false); }, {"unlike the training data"}));
  settings.emplace_back("evaluate.unfamiliar=map");
  EXPECT_EQ(predict_array(model, false).unfamiliar_share, 1);
}

TEST_F(ArrayPrediction, NeverStopsForAModelThatKnowsNothingOfItsImagery) {
  Model model = model_of_classes();
  settings = {"dataset.images.scale=1000"};
  EXPECT_TRUE(testing::fails_with([&] { predict_array(model, false); }, {"far from the range"}));
  for (InputBand& band : model.inputs.bands) band = {.number = band.number};
  EXPECT_FALSE(predict_array(model, false).unfamiliar_share);
}

TEST_F(ArrayPrediction, GivesProbabilitiesOnlyIfAsked) {
  const PredictResult result = predict_array(model_of_classes(), false);
  EXPECT_TRUE(result.values.empty());
  EXPECT_TRUE(result.classes == predict_array(model_of_classes(), true).classes);
  EXPECT_EQ(log.text().find("warning"), std::string::npos) << log.text();
}

TEST_F(ArrayPrediction, GivesTheValuesOfAModelWithoutClasses) {
  Model heights = model_with_outputs(1);
  heights.output = {.task = quantity_task({"height", 12, 7, 0, 40}), .logits = false};
  Model autoencoder = model_with_outputs(kBands);
  autoencoder.output = {.task = reconstruction_task(), .logits = false};
  for (const Model& model : {heights, autoencoder}) {
    classify_file(model, false);
    const PredictResult result = predict_array(model, false);
    EXPECT_TRUE(result.classes.empty());
    expect_values_of(map, static_cast<int>(model.shape().output_channels), result);
  }
}

TEST_F(ArrayPrediction, RefusesAWrongShapeAndTooFewBands) {
  const std::vector<float> values(24, 5);
  const auto predict_as = [&](int64_t bands, int64_t array_rows, int64_t array_columns) {
    predict(model_of_classes(), {{values, bands, array_rows, array_columns}, config_with({})});
  };
  EXPECT_TRUE(testing::fails_with([&] { predict_as(3, 2, 5); }, {"24 values", "(3, 2, 5)"}));
  EXPECT_TRUE(testing::fails_with([&] { predict_as(0, 2, 4); }, {"at least 1"}));
  EXPECT_TRUE(testing::fails_with([&] { predict_as(2, 3, 4); }, {"ARRAY", "2 bands"}));
}

}  // namespace
}  // namespace delta::ml
