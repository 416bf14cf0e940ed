#include "runs/report/samples.h"

#include <set>

#include "config/yaml.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/engine.h"
#include "ml/model/model.h"
#include "tests/ml/data/data_folder.h"

namespace delta::ml {
namespace {

constexpr const char* kPerPixel = "[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 2, kernel_size: 1, name: head}]";
constexpr const char* kUnpadded =
    "[Input: {shape: [~, ~, 1]}, Cropping2D: {cropping: 2}, Conv2D: {filters: 2, kernel_size: 1, name: head}]";
constexpr const char* kChunks =
    "[Input: {shape: [7, 7, 1]}, Cropping2D: {cropping: 2}, Conv2D: {filters: 2, kernel_size: 1, name: head}]";
constexpr const char* kOneOutput = "[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 1, kernel_size: 1, name: head}]";

bool is_bright(int row, int column) { return (row / 5 + column / 7) % 2 == 1; }
// The labels follow the brightness, but for every fourth row.
bool is_second_class(int row, int column) { return is_bright(row, column) != (row % 4 == 0); }

class Samples : public testing::DataFolder {
 protected:
  void add_scene(const std::string& name, int rows, int columns,
                 const std::function<int(int, int)>& label = is_second_class) {
    add(name, {rows, columns, 1, GDT_Byte, [](int row, int column, int) { return is_bright(row, column) ? 200 : 100; }},
        {rows, columns, 1, GDT_Byte, [=](int row, int column, int) { return label(row, column); }});
  }

  // It gives bright pixels the second class, which is white, while the first is black.
  static Model threshold_model(const Dataset& dataset, const char* layers) {
    Model model{read_layers(config::parse_yaml(layers)), dataset.inputs, dataset.classes, {7, 7}};
    for (size_t index = 0; index < model.classes.size(); ++index)
      model.classes[index].color = index == 0 ? 0 : 0xffffff;
    model.weights = {{"head/kernel", {{1, 1, 1, 2}, {0, 1}}}, {"head/bias", {{2}, {0, 0}}}};
    return model;
  }

  std::vector<SamplePicture> draw(const Model& model, const Dataset& dataset) const {
    return draw_samples(engine, model, dataset, 1, "validation").samples;
  }

  // Whether the picture's green is full where `expected` holds on the scene, and only there.
  bool is_white_where(const std::string& png, imagery::Window window, const std::function<bool(int, int)>& expected) {
    const std::vector<double> green = testing::read_band(folder.write("picture.png", png), 2);
    std::vector<bool> actual;
    std::vector<bool> wanted;
    for (const double level : green) actual.push_back(level == 255);
    for (auto row = static_cast<int>(window.row); row < window.end_row(); ++row) {
      for (auto column = static_cast<int>(window.column); column < window.end_column(); ++column)
        wanted.push_back(expected(row, column));
    }
    return actual == wanted;
  }

  Engine engine{make_cpu_backend(1)};
};

TEST_F(Samples, LineUpWithTheGroundForEveryKindOfNetwork) {
  add_scene("tiny", 6, 9);
  add_scene("wide", 20, 600);
  const Dataset dataset = survey();
  for (const char* layers : {kPerPixel, kUnpadded, kChunks}) {
    const std::vector<SamplePicture> samples = draw(threshold_model(dataset, layers), dataset);
    EXPECT_EQ(samples.size(), 4U) << layers;
    for (const SamplePicture& sample : samples) {
      EXPECT_LE(sample.window.columns, 256);
      EXPECT_TRUE(is_white_where(sample.image, sample.window, is_bright)) << layers;
      EXPECT_TRUE(is_white_where(sample.truth, sample.window, is_second_class)) << layers;
      EXPECT_TRUE(is_white_where(sample.prediction, sample.window, is_bright)) << layers;
      EXPECT_TRUE(is_white_where(sample.errors, sample.window, [](int row, int) { return row % 4 != 0; })) << layers;
    }
  }
  EXPECT_TRUE(engine.parameters().names().empty());
}

TEST_F(Samples, FindARareClassAmongManyScenes) {
  for (int scene = 0; scene < 12; ++scene)
    add_scene("scene" + std::to_string(scene), 16, 16, [=](int row, int) { return scene == 9 && row == 3; });
  const Dataset dataset = survey();
  std::set<std::string> files;
  for (const SamplePicture& sample : draw(threshold_model(dataset, kPerPixel), dataset)) files.insert(sample.file);
  EXPECT_EQ(files.size(), 6U);
  EXPECT_TRUE(files.contains("scene9.tif"));
}

TEST_F(Samples, TellImagesOfOneNameApartByTheirFolders) {
  add_scene("north/tile", 16, 16);
  add_scene("south/tile", 8, 8);
  const Dataset dataset = survey();
  EXPECT_EQ(draw(threshold_model(dataset, kPerPixel), dataset).at(0).file, "north/tile.tif");
}

TEST_F(Samples, CountClassesThatShareATargetAsOne) {
  add_scene("scene", 20, 28, [](int row, int column) { return is_bright(row, column) ? 1 + row % 2 : 0; });
  const Dataset dataset = survey();
  Model model = threshold_model(dataset, kOneOutput);
  model.weights = {{"head/kernel", {{1, 1, 1, 1}, {1}}}, {"head/bias", {{1}, {0}}}};
  model.output = {.targets = {{0}, {1}, {1}}};
  EXPECT_EQ(draw(model, dataset).at(0).accuracy, 1.0);
}

TEST_F(Samples, ShowAnAutoencodersReconstructionAndItsError) {
  add_scene("scene", 20, 28);
  settings.task = reconstruction_task();
  const Dataset dataset = survey_training_data(settings);
  Model model = threshold_model(dataset, kOneOutput);
  // The input is -1 or 1. Dark pixels come out right, and bright ones as 3.
  model.weights = {{"head/kernel", {{1, 1, 1, 1}, {2}}}, {"head/bias", {{1}, {1}}}};
  model.output = {.task = reconstruction_task(), .logits = false};
  const SamplePictures pictures = draw_samples(engine, model, dataset, 1, "training");
  EXPECT_NEAR(pictures.largest_error, 2, 0.01);
  const SamplePicture& sample = pictures.samples.at(0);
  EXPECT_TRUE(sample.truth.empty());
  EXPECT_TRUE(is_white_where(sample.prediction, sample.window, is_bright));
  EXPECT_TRUE(is_white_where(sample.errors, sample.window, std::not_fn(is_bright)));
}

}  // namespace
}  // namespace delta::ml
