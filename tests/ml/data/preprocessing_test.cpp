// Preprocessing of images and labels, augmentation, and data without labels.
#include <cmath>

#include "ml/data/batch_loader.h"
#include "tests/ml/data/data_folder.h"

namespace delta::ml {
namespace {

using testing::fails_with;
using testing::RasterRecipe;
using Kind = imagery::PreprocessingStep::Kind;
using Floats = std::vector<float>;
using Labels = std::vector<int32_t>;

RasterRecipe row_of(std::vector<double> values, std::optional<double> nodata = {}) {
  return {1,     static_cast<int>(values.size()), 1, GDT_Int16, [=](int, int column, int) { return values[column]; },
          nodata};
}

class Preprocessed : public testing::DataFolder {
 protected:
  Batch only_batch(const Dataset& dataset, Augmentations augmentations = {}, int64_t step = 0) const {
    return BatchLoader(dataset, {.tile_size = dataset.scenes[0].size, .batch_size = 1, .augmentations = augmentations},
                       step)
        .next();
  }
};

TEST(Steps, DoTheirArithmeticInOrder) {
  EXPECT_EQ(imagery::apply_steps({{Kind::scale, {4}}, {Kind::offset, {-1}}, {Kind::sqrt, {}}}, 40), 3);
  EXPECT_EQ(imagery::apply_steps({{Kind::clip, {-8, 0}}, {Kind::cbrt, {}}}, -100), -2);
  EXPECT_EQ(imagery::apply_steps({{Kind::sqrt, {}}}, -4), 0);
  EXPECT_EQ(imagery::apply_steps({{Kind::substitute, {7, 5}}, {Kind::gauss_mult_noise, {1}}}, 1), 5);
  EXPECT_TRUE(std::isnan(imagery::apply_steps({{Kind::substitute, {7, 5}}}, 2)));
}

TEST_F(Preprocessed, StandardisingFollowsTheStepsAndValidityPrecedesThem) {
  // The offset turns the first pixel into the nodata value, and the last out of it.
  add("a", row_of({1, 37, 0}, 0), row_of({1, 2, 2}));
  settings.preprocessing = {{{Kind::offset, {-1}}, {Kind::sqrt, {}}}, true};
  const Dataset dataset = survey();
  EXPECT_EQ(dataset.inputs.bands[0].mean, 19);
  EXPECT_EQ(dataset.inputs.bands[0].mean_after_steps, 3);
  EXPECT_EQ(only_batch(dataset).images, (Floats{-1, 1, 0}));
  EXPECT_EQ(only_batch(dataset).labels, (Labels{0, 1, -1}));
}

TEST_F(Preprocessed, LabelsAreSubstitutedBeforeTheyMeetClassesAndNodata) {
  add("a", row_of({1, 2, 3, 4}), row_of({0, 1, 2, 3}));
  settings.labels.nodata_value = {imagery::NodataValue::Source::given, 0};
  settings.labels.preprocess = {{Kind::substitute, {7, 7, 0, 9}}};
  EXPECT_EQ(only_batch(survey()).labels, (Labels{0, 0, -1, 1}));
  settings.labels.preprocess = {{Kind::clip, {1, 2}}};
  EXPECT_EQ(only_batch(survey()).labels, (Labels{-1, 0, 1, 1}));
  settings.labels.preprocess = {{Kind::substitute, {7, 7, 9}}};
  EXPECT_TRUE(fails_with([&] { survey(); }, {"a.tif", "hold 3", "substitute"}));
  settings.labels.preprocess = {{Kind::scale, {2}}};
  EXPECT_TRUE(fails_with([&] { survey(); }, {"0.5", "whole number"}));
}

TEST_F(Preprocessed, AnAutoencoderGetsNoiseAndItsTargetsDoNot) {
  testing::write_raster(folder / "images/a.tif",
                        {64, 64, 1, GDT_Byte, [](int row, int, int) { return row == 0 ? 0 : 9 + row % 2; }, 0});
  settings.preprocessing = {{{Kind::gauss_mult_noise, {0.1}}}, false};
  settings.task = reconstruction_task();
  const Dataset dataset = survey_training_data(settings);
  EXPECT_EQ(dataset.labelled_pixels(), 63 * 64);
  const Batch batch = only_batch(dataset);
  double variance = 0;
  for (int pixel = 64; pixel < 64 * 64; ++pixel) {
    ASSERT_EQ(batch.targets[pixel], 9 + pixel / 64 % 2);
    variance += std::pow(batch.images[pixel] / batch.targets[pixel] - 1, 2) / (63 * 64);
  }
  EXPECT_NEAR(std::sqrt(variance), 0.1, 0.005);
  EXPECT_EQ(std::ranges::count(batch.labels, -1), 64);
  EXPECT_EQ(batch.images, only_batch(dataset).images);
  EXPECT_NE(batch.images, only_batch(dataset, {}, 1).images);
}

TEST_F(Preprocessed, BrightnessMultipliesTheImageOnly) {
  add("a", row_of({2, 4}), row_of({1, 2}));
  settings.preprocessing = Preprocessing();
  const Batch batch = only_batch(survey(), {.brightness = 1, .min_brightness = 1.5});
  EXPECT_EQ(batch.images, (Floats{3, 6}));
  EXPECT_EQ(batch.labels, (Labels{0, 1}));
}

TEST(Distortions, MoveImagesAndLabelsAlikeAndLeaveTheOutsideUnlabelled) {
  const Floats image = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  const Labels labels = {0, 0, 8, 0, 0, 8, 4, 4, 4};
  Floats moved(9);
  Labels moved_labels(9);
  const auto distort = [&](Distortion distortion) {
    augment_image(image, {3, 3}, Floats{-5}, {}, distortion, {3, 3}, moved.data());
    augment_labels(labels, {3, 3}, {}, distortion, {3, 3}, moved_labels.data());
  };
  distort({.down = 1, .right = -1});
  EXPECT_EQ(moved, (Floats{-5, -5, -5, 2, 3, -5, 5, 6, -5}));
  EXPECT_EQ(moved_labels, (Labels{-1, -1, -1, 0, 8, -1, 0, 8, -1}));
  distort({.angle = 90});
  EXPECT_EQ(moved_labels, (Labels{8, 8, 4, 0, 0, 4, 0, 0, 4}));
  distort({.angle = 20});
  EXPECT_NEAR(moved[5], 5 + std::cos(0.349066) + 3 * std::sin(0.349066), 1e-5);
  EXPECT_EQ(moved_labels, labels);
}

}  // namespace
}  // namespace delta::ml
