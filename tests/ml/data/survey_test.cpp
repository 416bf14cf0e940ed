#include <cmath>

#include "imagery/labels/labels.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/scene.h"
#include "tests/ml/data/data_folder.h"

namespace delta::ml {
namespace {

using testing::fails_with;
using testing::mentions;
using testing::RasterRecipe;
using Counts = std::vector<int64_t>;

const RasterRecipe kImage{.bands = 2,
                          .value = [](int row, int column, int band) { return 1 + (band == 0 ? row : column); }};

// Eight rows of eight pixels, which take `values` in turn.
RasterRecipe rows_of(const std::vector<double>& values, GDALDataType type = GDT_Byte) {
  return {.type = type, .value = [=](int row, int, int) { return values[row % values.size()]; }};
}

RasterRecipe colored_rows(const std::vector<int>& colors) {
  return {.bands = 3,
          .value = [=](int row, int, int band) { return colors[row % colors.size()] >> (16 - 8 * band) & 0xff; }};
}

Counts values_of(const Dataset& dataset) {
  Counts values;
  for (const imagery::MapClass& entry : dataset.classes) values.push_back(entry.value);
  return values;
}

std::vector<int32_t> first_column(const LabelledScene& scene, int64_t rows) {
  std::vector<int32_t> classes;
  scene.labels->read_classes({0, 0, rows, 1}, classes);
  return classes;
}

using Survey = testing::DataFolder;

TEST_F(Survey, FindsOneTableOfClassesForTheWholeSet) {
  add("a", kImage, rows_of({10, 255}));
  add("b", kImage, rows_of({0, 80, 80, 255}));
  const Dataset dataset = survey();
  EXPECT_EQ(values_of(dataset), (Counts{0, 10, 80, 255}));
  EXPECT_EQ(dataset.class_pixels, (Counts{16, 32, 32, 48}));
  EXPECT_EQ(first_column(dataset.scenes[0], 2), (std::vector<int32_t>{1, 3}));
  EXPECT_EQ(dataset.inputs.bands[1].mean, 4.5);
  EXPECT_DOUBLE_EQ(dataset.inputs.bands[1].deviation, std::sqrt(63.0 / 12));
}

TEST_F(Survey, LabelNodataIsUnlabelledUnlessDeclaredAsAClass) {
  RasterRecipe labels = rows_of({0, 0, 1, 2});
  labels.nodata = 0;
  add("a", kImage, labels);
  EXPECT_EQ(values_of(survey()), (Counts{1, 2}));
  settings.classes = {{0}, {1}, {2}};
  EXPECT_EQ(survey().class_pixels, (Counts{32, 16, 16}));
}

TEST_F(Survey, AStrayValueIsReportedWithFileAndCount) {
  add("a", kImage, rows_of({10, 20}));
  add("b", kImage, {.value = [](int row, int column, int) { return row == 3 && column < 2 ? 7 : 20; }});
  settings.classes = {{10}, {20}};
  EXPECT_TRUE(fails_with([&] { survey(); }, {"b.tif", "7 (2 pixels)", "10, 20", "labels.ignore"}));
  settings.labels.ignore = {7};
  EXPECT_EQ(survey().labelled_pixels(), 126);
  settings.labels.ignore = {};
  settings.labels.unknown = imagery::UnknownLabels::ignore;
  EXPECT_EQ(survey().labelled_pixels(), 126);
}

TEST_F(Survey, UndeclaredNegativeLabelsAreUnlabelledAndThatIsSaid) {
  add("a", kImage, rows_of({-1, -1, 0, 1}, GDT_Int16));
  EXPECT_EQ(values_of(survey()), (Counts{0, 1}));
  EXPECT_TRUE(mentions(log.text(), {"negative", "-1 (32 pixels)"}));
  settings.classes = {{-1}, {0}, {1}};
  EXPECT_EQ(survey().class_pixels, (Counts{32, 16, 16}));
}

TEST_F(Survey, LabelsUnderInvalidImageryCountForNothing) {
  RasterRecipe image = rows_of({0, 0, 5, 7});
  image.nodata = 0;
  add("a", image, rows_of({99, 1, 1, 2}));
  const Dataset dataset = survey();
  EXPECT_EQ(values_of(dataset), (Counts{1, 2}));
  EXPECT_EQ(dataset.scenes[0].coverage.count(), 32);
  EXPECT_EQ(dataset.inputs.bands[0].mean, 6);
}

TEST_F(Survey, RgbAndPaletteMasksInOneSetAreMatchedByColour) {
  RasterRecipe palette = rows_of({1, 0, 2});
  palette.palette = {0x3C1098, 0xFEDD3A, 0x9B9B9B};
  add("a", kImage, colored_rows({0x3C1098, 0xFEDD3A}));
  add("b", kImage, palette);
  settings.labels.ignore = {0x9B9B9B};
  EXPECT_EQ(survey().classes[1].name, "#fedd3a");

  settings.classes = {{.value = 1, .color = 0xFEDD3A}, {.value = 2, .color = 0xFF0000, .label_color = 0x3C1098}};
  const Dataset dataset = survey();
  EXPECT_EQ(first_column(dataset.scenes[0], 2), (std::vector<int32_t>{1, 0}));
  EXPECT_EQ(first_column(dataset.scenes[1], 3), (std::vector<int32_t>{0, 1, -1}));

  // By itself the palette mask would pass for indices.
  std::filesystem::remove(folder / "images/a.tif");
  EXPECT_EQ(survey_scoring_data(settings, dataset.inputs, dataset.classes, "test").class_pixels, (Counts{24, 24}));
}

TEST_F(Survey, PaletteMasksAreIndicesUnlessTheirPalettesDiffer) {
  RasterRecipe labels = rows_of({1, 2});
  labels.palette = {0, 0x00ff00, 0x0000ff};
  add("a", kImage, labels);
  EXPECT_EQ(survey().classes[0].name, "class 1");
  labels.palette = {0, 0x0000ff, 0x00ff00};
  add("b", kImage, labels);
  const Dataset dataset = survey();
  EXPECT_NE(first_column(dataset.scenes[0], 1), first_column(dataset.scenes[1], 1));
}

TEST_F(Survey, LabelsOfAnotherSizeAreAnErrorUnlessCropped) {
  RasterRecipe labels = rows_of({1, 2});
  labels.columns = 11;
  add("a", kImage, labels);
  EXPECT_TRUE(fails_with([&] { survey(); }, {"11 columns x 8 rows", "8 columns x 8 rows", "size_mismatch: crop"}));
  settings.labels.size_mismatch = imagery::SizeMismatch::crop;
  EXPECT_EQ(survey().labelled_pixels(), 64);
}

TEST_F(Survey, WhatCannotBeLabelsIsNamed) {
  add("a", kImage, kImage);
  EXPECT_TRUE(fails_with([&] { survey(); }, {"2 bands", "swapped"}));
  add("a", kImage, rows_of({1, 1.5}, GDT_Float32));
  EXPECT_TRUE(fails_with([&] { survey(); }, {"1.5", "nearest"}));
  add("a", kImage, rows_of({1}));
  EXPECT_TRUE(fails_with([&] { survey(); }, {"only one class"}));
  const RasterRecipe gradient{.rows = 1, .columns = 200, .value = [](int, int column, int) { return column; }};
  add("a", gradient, gradient);
  EXPECT_TRUE(fails_with([&] { survey(); }, {"more than 128"}));
}

TEST_F(Survey, ImagesThatCannotBeTrainedOnAreNamed) {
  add("a", {.nodata = 0}, rows_of({1, 2}));
  EXPECT_TRUE(fails_with([&] { survey(); }, {"every pixel", "nodata"}));
  add("b", kImage, rows_of({1, 2}));
  EXPECT_TRUE(fails_with([&] { survey(); }, {"b.tif' has 2 bands", "a.tif' has 1"}));
}

TEST_F(Survey, LeavesOutAnUndeclaredCollarAndWarnsOfAConstantBand) {
  add("a", {.bands = 2, .value = [](int row, int, int band) { return row < 4 || band == 1 ? 0 : row; }},
      rows_of({1, 2}));
  const Dataset dataset = survey();
  EXPECT_EQ(dataset.labelled_pixels(), 32);
  EXPECT_TRUE(mentions(log.text(), {"band 2 is 0"}));
  std::vector<float> values{5.5, 40};
  preprocess(dataset.inputs, values, std::vector<uint8_t>{1});
  EXPECT_EQ(values, (std::vector<float>{0, 0}));
}

TEST_F(Survey, LeavesOutUndeclaredFillUnlessItIsReal) {
  const auto labelled_with = [&](double fill, double other) {
    add("a", {.type = GDT_Float32, .value = [=](int row, int, int) { return row == 1 ? fill : other + row; }},
        rows_of({1, 2}));
    return survey().labelled_pixels();
  };
  EXPECT_EQ(labelled_with(65535, 65000), 64);
  for (const double fill : {-9999.0, -32768.0, 65535.0, -3.4028234e+38, 3.4028234e+38, 1e+20})
    EXPECT_EQ(labelled_with(fill, 0), 56) << fill;
  settings.images.validity.nodata_value = {imagery::NodataValue::Source::none};
  EXPECT_EQ(labelled_with(-9999, 0), 64);
}

TEST(Preprocessing, FillsInvalidPixelsWithTheMean) {
  InputDescription inputs{.bands = {{.mean = 10, .deviation = 2}}};
  const std::vector<uint8_t> valid{1, 0};
  std::vector<float> values{14, NAN};
  preprocess(inputs, values, valid);
  EXPECT_EQ(values, (std::vector<float>{2, 0}));
  inputs.standardised = false;
  inputs.steps = {{imagery::PreprocessingStep::Kind::scale, {4}}};
  inputs.bands[0].mean_after_steps = 2.5;
  values = {14, NAN};
  preprocess(inputs, values, valid);
  EXPECT_EQ(values, (std::vector<float>{3.5, 2.5}));
}

TEST_F(Survey, AModelFindsItsBandsByNameAndElseByNumber) {
  add("a", {.bands = 4, .value = kImage.value, .band_names = {"R", "G", "B", "NIR"}}, rows_of({1, 2}));
  const InputDescription inputs = survey().inputs;
  const auto bands_of = [&](const RasterRecipe& recipe) {
    return open_for_model(imagery::read_raster_info(write_raster(folder / "new.tif", recipe)), inputs,
                          std::make_shared<imagery::RasterCache>(1 << 20))
        .bands();
  };
  EXPECT_EQ(bands_of({.bands = 4, .band_names = {"B", "G", "R", "NIR"}}), (std::vector{2, 1, 0, 3}));
  EXPECT_EQ(bands_of({.bands = 4}), (std::vector{0, 1, 2, 3}));
  EXPECT_TRUE(fails_with([&] { bands_of({.bands = 3, .band_names = {"R", "G", "B"}}); }, {"NIR is missing"}));
  EXPECT_TRUE(fails_with([&] { bands_of({.bands = 3}); }, {"has 3 bands", "4 bands"}));
}

TEST_F(Survey, ReadsTheRealAmazonAndDubaiSets) {
  const std::filesystem::path data = testing::real_data();
  if (data.empty()) GTEST_SKIP() << "DELTA_TEST_DATA is not set";
  settings.images.selection.files = {data / "amazon/training/images"};
  settings.labels.selection.files = {data / "amazon/training/masks"};
  EXPECT_TRUE(fails_with([&] { survey(); }, {"515", "crop"}));
  settings.labels.size_mismatch = imagery::SizeMismatch::crop;
  const Dataset amazon = survey();
  EXPECT_EQ(values_of(amazon), (Counts{1, 2}));
  EXPECT_EQ(amazon.labelled_pixels(), 30 * 512 * 512);
  EXPECT_EQ(amazon.inputs.bands[0].name, "");  // each file has its own

  settings.images.selection.files = {data / "dubai/test/images"};
  settings.labels.selection.files = {data / "dubai/test/masks"};
  settings.labels.ignore = {0x9B9B9B, 0x000000};
  const Dataset dubai = survey();
  EXPECT_EQ(dubai.scenes.size(), 16);
  ASSERT_EQ(dubai.classes.size(), 5);
  EXPECT_EQ(dubai.classes[0].label_color, 0x3C1098);
}

}  // namespace
}  // namespace delta::ml
