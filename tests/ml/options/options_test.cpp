#include "runs/config/options.h"

#include "base/files/atomic_file.h"
#include "config/yaml.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using testing::fails_with;
using Paths = std::vector<std::filesystem::path>;

config::Config config_of(const std::string& text) {
  config::Config config(config_schema());
  config.apply(config::parse_yaml(text, {config::Location::named("c.yaml").source, 1}));
  return config;
}

std::vector<imagery::ClassDeclaration> classes_of(const std::string& text) {
  return config_of("dataset: {classes: " + text + "}").get(option::kClasses);
}

TEST(Options, ScoringDataInheritsAllButThePaths) {
  const config::Config config = config_of(R"(
dataset:
  images: {directory: a, extension: .jp2, bands: [3, nir], nodata_value: -9999}
  labels: {file_list: b.txt, size_mismatch: crop, ignore: [255, '#9b9b9b'], unknown: ignore}
test:
  images: [c, d]
  labels: {files: e, unknown: error}
)");
  const DatasetSettings test = dataset_settings(config, kTestData);
  EXPECT_EQ(test.images.selection.files, (Paths{"c", "d"}));
  EXPECT_EQ(test.images.selection.extension, ".jp2");
  EXPECT_EQ(test.images.bands, (std::vector<imagery::BandChoice>{3, "nir"}));
  EXPECT_EQ(test.images.validity.nodata_value.value, -9999);
  EXPECT_EQ(test.labels.selection.file_list, "");
  EXPECT_EQ(test.labels.size_mismatch, imagery::SizeMismatch::crop);
  EXPECT_EQ(test.labels.ignore, (std::vector<int64_t>{255, 0x9b9b9b}));
  EXPECT_EQ(test.labels.unknown, imagery::UnknownLabels::error);
  EXPECT_FALSE(names_data(config, kValidationData));

  const config::Config saved = config_of(config::to_yaml(resolved_config(config)));
  EXPECT_EQ(dataset_settings(saved, kTestData).labels.size_mismatch, imagery::SizeMismatch::crop);
}

TEST(Options, HalfADatasetIsAnError) {
  EXPECT_TRUE(fails_with([] { dataset_settings(config_of(""), kTrainingData); }, {"No images specified."}));
  EXPECT_TRUE(fails_with([] { dataset_settings(config_of("test: {images: a}"), kTestData); }, {"test.labels"}));
}

TEST(Options, ClassesComeInEveryForm) {
  EXPECT_EQ(classes_of("3").back().value, 2);
  EXPECT_EQ(classes_of("[1, 2]").front().value, 1);
  EXPECT_EQ(classes_of("{0: land, 255: water}").back().name, "water");
  const auto listed = classes_of("[{1: {name: forest, color: 0x2e8b57, weight: 2}}, {-4: {label_color: [0, 1, 2]}}]");
  EXPECT_EQ(listed[0].color, 0x2e8b57u);
  EXPECT_EQ(listed[0].weight, 2);
  EXPECT_EQ(listed[1].value, -4);
  EXPECT_EQ(listed[1].label_color, 0x000102u);
  EXPECT_TRUE(fails_with([] { classes_of("{forest: 1}"); }, {"c.yaml:1", "'forest'", "{1: forest}"}));
  EXPECT_TRUE(fails_with([] { classes_of("{1: {colour: red}}"); }, {"did you mean 'color'"}));
}

TEST(Options, ReadPreprocessingAndAugmentations) {
  const config::Config config = config_of(R"(
dataset: {images: {preprocess: [{scale: {factor: 10000}}]}}
train: {augmentations: [random_flip_up_down, {random_quarter_turn: {probability: 0.25}}]}
)");
  EXPECT_EQ(describe(image_preprocessing(config)), "divided by 10000");
  EXPECT_EQ(config.get(option::kAugmentations).flip_left_right, 0);
  EXPECT_EQ(config.get(option::kAugmentations).flip_up_down, 0.5);
  EXPECT_EQ(config.get(option::kAugmentations).quarter_turn, 0.25);
  EXPECT_EQ(describe(image_preprocessing(config_of(""))), "divided by 1024");
}

TEST(Options, ScaleHasADefaultByTypeAndVectorsStandForClasses) {
  EXPECT_EQ(describe(image_preprocessing(config_of("dataset: {images: {type: landsat}}"))), "divided by 120");
  EXPECT_TRUE(fails_with([] { image_preprocessing(config_of("dataset: {images: {type: npy}}")); }, {"no default"}));
  EXPECT_TRUE(fails_with([] { config_of("dataset: {images: {preprocess: [clip: {bounds: [2, 1]}]}}"); }, {"bounds"}));
  const auto table = [](const std::string& mapping) {
    const config::Config config = config_of(
        "dataset: {images: a, classes: [9, 4], labels: {files: b, preprocess: [substitute: {mapping: " + mapping +
        "}]}}");
    return dataset_settings(config, kTrainingData).labels.preprocess.at(0).arguments;
  };
  EXPECT_EQ(table("[[0, 1], [1, 0], [0, 0]]"), (std::vector<double>{9, 4, imagery::kUnlabelledValue}));
  EXPECT_TRUE(fails_with([&] { table("[[0, 1], [0.5, 0.5]]"); }, {"label 1", "mapped loss"}));
}

TEST(Options, EveryDefaultIsValid) {
  for (const config::Schema::Entry& entry : config_schema().entries()) {
    if (entry.option->default_value.is_null()) continue;
    EXPECT_NO_THROW(entry.option->check(entry.option->default_value)) << entry.key;
  }
}

}  // namespace
}  // namespace delta::ml
