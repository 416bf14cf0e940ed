#include <cmath>
#include <set>

#include "ml/data/batch_loader.h"
#include "ml/data/read_ahead.h"
#include "ml/splits/hold_out.h"
#include "tests/ml/data/data_folder.h"
#include "tests/support/sharing_threads.h"

namespace delta::ml {
namespace {

using imagery::Size;
using testing::fails_with;
using testing::RasterRecipe;

int label_at(int row, int column) { return (row * 3 + column / 2) % 5; }

class Sampling : public testing::DataFolder {
 protected:
  // The image's bands are each pixel's row and column, counted from 1. Its labels are 255 where `labelled` is false.
  void add_scene(const std::string& name, int rows, int columns, const std::function<bool(int, int)>& labelled = {}) {
    add(name,
        {rows, columns, 2, GDT_UInt16, [](int row, int column, int band) { return 1 + (band == 0 ? row : column); }},
        {rows, columns, 1, GDT_Byte,
         [&](int row, int column, int) { return !labelled || labelled(row, column) ? label_at(row, column) : 255; },
         255});
  }

  Dataset unscaled() const {
    Dataset dataset = survey();
    dataset.inputs.standardised = false;
    return dataset;
  }

  static std::vector<Sample> epoch_of(Sampler& sampler, const SamplingSettings& sampling, int64_t epoch) {
    std::vector<Sample> samples;
    for (int64_t step = epoch * sampler.steps_per_epoch(); step < (epoch + 1) * sampler.steps_per_epoch(); ++step) {
      for (int index = 0; index < sampling.batch_size; ++index) samples.push_back(sampler.sample(step, index));
    }
    return samples;
  }
};

TEST_F(Sampling, EveryEpochCoversEveryLabelledPixelWithTilesThatAllHoldSome) {
  add_scene("a", 150, 150);
  add_scene("b", 129, 65);
  add_scene("c", 56, 17);
  add_scene("d", 1, 1);
  add_scene("e", 200, 300, [](int row, int column) { return row % 97 == 63 && column % 128 == 64; });
  const Dataset dataset = survey();
  for (const SamplingSettings& sampling :
       {SamplingSettings{.tile_size = {64, 64}, .batch_size = 3},
        SamplingSettings{.tile_size = {32, 48}, .tile_overlap = {8, 20}, .max_tile_offset = 5}}) {
    Sampler sampler(dataset, sampling);
    for (int epoch = 0; epoch < 3; ++epoch) {
      std::vector<std::vector<int32_t>> unseen;
      for (const LabelledScene& scene : dataset.scenes) {
        scene.coverage.mask(whole(scene.size), unseen.emplace_back(scene.size.area(), 1));
      }
      for (const Sample& sample : epoch_of(sampler, sampling, epoch)) {
        const LabelledScene& scene = dataset.scenes[sample.scene];
        const imagery::Window inside = intersection(sample.window, whole(scene.size));
        EXPECT_EQ(inside.rows, std::min(scene.size.rows, sampling.tile_size.rows));
        int64_t labelled = 0;
        for (int64_t row = inside.row; row < inside.end_row(); ++row) {
          for (int64_t column = inside.column; column < inside.end_column(); ++column) {
            int32_t& state = unseen[sample.scene][row * scene.size.columns + column];
            labelled += state >= 0;
            state = std::min(state, 0);
          }
        }
        EXPECT_GT(labelled, 0);
      }
      for (const auto& pixels : unseen) EXPECT_EQ(std::count(pixels.begin(), pixels.end(), 1), 0);
    }
  }
  EXPECT_EQ(dataset.scenes[4].coverage.count(), 4);
}

TEST_F(Sampling, ARareClassIsInItsShareOfSamplesAndTheGridStaysWhole) {
  // Class 1 has 0.2% of the pixels, class 2 a speck, and class 3 plenty.
  const auto class_at = [](int64_t row, int64_t column) {
    if (row >= 300 && row < 323 && column >= 481 && column < 504) return 1;
    return row == 9 && column < 20 ? 2 : column / 100 == 1 ? 3 : 0;
  };
  add("a", {512, 512, 1, GDT_Byte, [](int row, int column, int) { return 1 + (row + column) % 9; }},
      {512, 512, 1, GDT_Byte, [&](int row, int column, int) { return class_at(row, column); }});
  const Dataset dataset = survey();
  SamplingSettings sampling{.tile_size = {40, 40}, .output_size = Size{24, 24}, .batch_size = 4, .max_tile_offset = 0};
  const auto places_of = [](const std::vector<Sample>& samples) {
    std::set<std::pair<int64_t, int64_t>> places;
    for (const Sample& sample : samples) places.emplace(sample.window.row, sample.window.column);
    return places;
  };
  Sampler plain(dataset, sampling);
  const auto grid = places_of(epoch_of(plain, sampling, 0));
  sampling.rare_classes = find_rare_classes(dataset);
  ASSERT_EQ(sampling.rare_classes.size(), 1);
  EXPECT_EQ(sampling.rare_classes[0].index, 1);

  for (const double share : {0.1, 0.25, 0.9}) {
    sampling.rare_share = share;
    Sampler sampler(dataset, sampling);
    const std::vector<Sample> samples = epoch_of(sampler, sampling, 1);
    const auto holding = std::ranges::count_if(samples, [](const Sample& sample) {
      return imagery::intersection({sample.window.row + 8, sample.window.column + 8, 24, 24}, {300, 481, 23, 23})
                 .area() > 0;
    });
    const double held = static_cast<double>(holding) / static_cast<double>(samples.size());
    EXPECT_GE(held, share);
    EXPECT_LT(held, share + 0.02);
    EXPECT_TRUE(std::ranges::includes(places_of(samples), grid));
    EXPECT_EQ(Sampler(dataset, sampling).sample(2 * sampler.steps_per_epoch() - 1, 3), samples.back());
  }
}

TEST_F(Sampling, TheGridMovesBetweenEpochsUnlessFixed) {
  add_scene("a", 128, 128);
  const Dataset dataset = survey();
  const auto rows_used = [&](const SamplingSettings& sampling) {
    Sampler sampler(dataset, sampling);
    std::set<int64_t> rows;
    for (int epoch = 0; epoch < 40; ++epoch) {
      for (const Sample& sample : epoch_of(sampler, sampling, epoch)) rows.insert(sample.window.row);
    }
    return rows;
  };
  EXPECT_EQ(rows_used({.tile_size = {64, 64}, .max_tile_offset = 0}), (std::set<int64_t>{0, 64}));
  EXPECT_EQ(rows_used({.tile_size = {64, 64}, .max_tile_offset = 2}), (std::set<int64_t>{0, 62, 63, 64}));
  EXPECT_EQ(Sampler(dataset, {.tile_size = {64, 64}, .batch_size = 2, .max_tile_offset = 0}).steps_per_epoch(), 2);
}

TEST_F(Sampling, AnEpochHasEachLabelledChunkOnceWhateverIsMixedAtATime) {
  add_scene("a", 404, 404, [](int row, int) { return row >= 100; });
  const Dataset dataset = survey();
  const SamplingSettings sampling{.tile_size = {8, 8},
                                  .output_size = Size{2, 2},
                                  .batch_size = 1,
                                  .step = Size{3, 4},
                                  .max_tile_offset = 0,
                                  .interleaved_blocks = 1};
  Sampler sampler(dataset, sampling);
  // Rows 96, 99, ... 396 have an output that reaches row 100; columns are 0, 4, ... 396.
  ASSERT_EQ(sampler.steps_per_epoch(), 101 * 100);
  const std::vector<Sample> samples = epoch_of(sampler, sampling, 1);
  std::set<std::pair<int64_t, int64_t>> corners;
  for (const Sample& sample : samples) {
    ASSERT_TRUE(sample.window.row >= 96 && sample.window.row % 3 == 0 && sample.window.column % 4 == 0);
    corners.emplace(sample.window.row, sample.window.column);
  }
  EXPECT_EQ(corners.size(), 101 * 100);
  EXPECT_EQ(Sampler(dataset, sampling).sample(101 * 100 + 7000, 0), samples[7000]);
  EXPECT_NE(sampler.sample(7000, 0), samples[7000]);
}

TEST_F(Sampling, ALoaderStartedAtAnyStepGivesTheSameBatches) {
  add_scene("a", 50, 60);
  const Dataset dataset = survey();
  SamplingSettings sampling{
      .tile_size = {32, 32}, .batch_size = 2, .augmentations = {0.5, 0.5, 0.75, 0.5, 0.5, 0.5}, .seed = 5};
  BatchLoader from_start(dataset, sampling);
  for (int step = 0; step < 7; ++step) from_start.next();
  const Batch& expected = from_start.next();
  BatchLoader resumed(dataset, sampling, 7);
  const Batch& batch = resumed.next();
  EXPECT_EQ(batch.step, 7);
  EXPECT_TRUE(batch.images == expected.images && batch.labels == expected.labels);
  sampling.seed = 6;
  EXPECT_FALSE(BatchLoader(dataset, sampling, 7).next().images == expected.images);
}

TEST_F(Sampling, BatchesDoNotDependOnTheThreads) {
  add_scene("a", 200, 300);
  const Dataset dataset = survey();
  const auto first_batch = [&](int threads) {
    const testing::SharingThreads sharing(threads);
    BatchLoader loader(dataset,
                       {.tile_size = {96, 96}, .batch_size = 7, .augmentations = {0.5, 0.5, 0.75, 0.5, 0.5, 0.5}});
    return Batch(loader.next());
  };
  const Batch expected = first_batch(1);
  const Batch batch = first_batch(5);
  EXPECT_TRUE(batch.images == expected.images && batch.labels == expected.labels);
}

TEST_F(Sampling, LabelsStayOnTheirPixelsInEveryOrientationAndWithinAMargin) {
  add_scene("a", 40, 40);
  const Dataset dataset = unscaled();
  const auto count_orientations = [&](SamplingSettings sampling) {
    const Size tile = sampling.tile_size;
    sampling.output_size = {tile.rows - 4, tile.columns - 4};
    sampling.batch_size = 1;
    BatchLoader loader(dataset, sampling);
    std::set<std::array<float, 4>> orientations;
    for (int step = 0; step < 100; ++step) {
      const Batch& batch = loader.next();
      const float* first = batch.images.data();
      const float* below = first + 2 * tile.columns;
      orientations.insert({first[2] - first[0], first[3] - first[1], below[0] - first[0], below[1] - first[1]});
      for (int64_t index = 0; index < sampling.output_size->area(); ++index) {
        const float* pixel =
            first + 2 * ((index / (tile.columns - 4) + 2) * tile.columns + index % (tile.columns - 4) + 2);
        EXPECT_EQ(batch.labels[index], label_at(static_cast<int>(pixel[0]) - 1, static_cast<int>(pixel[1]) - 1));
      }
    }
    return orientations.size();
  };
  EXPECT_EQ(count_orientations({.tile_size = {8, 8}, .augmentations = {0.5, 0.5, 0.75}}), 8);
  EXPECT_EQ(count_orientations({.tile_size = {8, 12}, .augmentations = {0.5, 0.5, 0.75}}), 4);
  EXPECT_EQ(count_orientations({.tile_size = {8, 8}, .augmentations = {.quarter_turn = 0.75}}), 4);
  EXPECT_EQ(count_orientations({.tile_size = {8, 8}, .augmentations = {.flip_left_right = 0.5}}), 2);
}

TEST_F(Sampling, PaddingAndInvalidPixelsAreUnlabelledAndHoldTheMean) {
  add("a", {1, 3, 1, GDT_Byte, [](int, int column, int) { return 2 * column; }, 0},
      {2, 4, 1, GDT_Byte, [](int, int column, int) { return column % 2; }});
  settings.labels.size_mismatch = imagery::SizeMismatch::crop;
  const Dataset dataset = unscaled();
  BatchLoader loader(dataset, {.tile_size = {2, 4}, .batch_size = 1});
  const Batch& batch = loader.next();
  EXPECT_EQ(batch.images, (std::vector<float>{3, 2, 4, 3, 3, 3, 3, 3}));
  EXPECT_EQ(batch.labels, (std::vector<int32_t>{-1, 1, 0, -1, -1, -1, -1, -1}));
}

TEST_F(Sampling, AWarpFillsTheTileWithGroundAndMovesItsLabelsAlike) {
  add_scene("a", 200, 200);
  const Dataset dataset = unscaled();
  BatchLoader loader(dataset, {.tile_size = {20, 20}, .batch_size = 40, .augmentations = {.warp = 1}});
  const Batch& batch = loader.next();
  int inner_samples = 0;
  for (size_t index = 0; index < batch.samples.size(); ++index) {
    const auto& [scene, window, orientation, distortion] = batch.samples[index];
    if (std::min(window.row, window.column) < 20 || std::max(window.end_row(), window.end_column()) > 180) continue;
    ++inner_samples;
    const float* image = &batch.images[index * 800];
    EXPECT_NEAR(std::hypot(image[38] - image[0], image[39] - image[1]), 19 / distortion.zoom, 0.6);
    for (size_t pixel = 0; pixel < 400; ++pixel) {
      const double row = image[2 * pixel] - 1;
      const double column = image[2 * pixel + 1] - 1;
      if (std::max(std::abs(row - std::round(row)), std::abs(column - std::round(column))) > 0.49) continue;
      ASSERT_EQ(batch.labels[index * 400 + pixel], label_at(std::lround(row), std::lround(column)));
    }
  }
  EXPECT_GT(inner_samples, 10);
}

TEST(Colour, VariesWithinItsStrengthAndSparesInvalidPixels) {
  double most = 0;
  for (int index = 0; index < 200; ++index) {
    std::vector<float> values = {100, 110, 100};
    vary_color(values, std::vector<uint8_t>{1, 1, 0}, std::vector<BandSpread>{{100, 10}}, 0.3, {.index = index});
    most = std::max<double>(most, std::abs(values[0] - 100));
    EXPECT_LE(std::abs(std::log((values[1] - values[0]) / 10)), 0.401);
    EXPECT_EQ(values[2], 100);
  }
  EXPECT_NEAR(most, 3.7, 0.3);
}

TEST_F(Sampling, MaskingHidesWholePatchesOfTheInputAndNothingOfTheTarget) {
  add_scene("a", 64, 64);
  settings.task = reconstruction_task();
  const Dataset dataset = survey_training_data(settings);
  BatchLoader loader(dataset, {.tile_size = {64, 64}, .batch_size = 8, .masking = {0.25, 8}});
  const Batch& batch = loader.next();
  int hidden = 0;
  for (size_t at = 0; at < batch.images.size(); at += 2) {
    const size_t corner = at - at / 128 % 8 * 128 - at % 16;
    ASSERT_NE(batch.targets[at], 0);
    ASSERT_EQ(batch.images[at], batch.images[corner] == 0 ? 0 : batch.targets[at]);
    hidden += batch.images[at] == 0 ? 1 : 0;
  }
  EXPECT_NEAR(hidden / (8.0 * 64 * 64), 0.25, 0.06);
}

TEST_F(Sampling, HeldOutGroundIsTheSameOnEveryDateAndLeavesTraining) {
  const RasterRecipe scene{
      .rows = 300, .columns = 300, .value = [](int row, int, int) { return row % 2; }, .transform = testing::kUtmGrid};
  add("june", scene, scene);
  add("may", scene, scene);
  Dataset training = survey();
  const Dataset held = hold_out(training, {0.2, 1}).data;
  ASSERT_EQ(held.scenes.size(), 2);
  EXPECT_NEAR(static_cast<double>(held.labelled_pixels()), 0.2 * 180'000, 4096);
  EXPECT_EQ(held.labelled_pixels() + training.labelled_pixels(), 180'000);
  EXPECT_EQ(2 * held.scenes[0].coverage.count(), held.labelled_pixels());
  for (const imagery::Window& window : imagery::cut_into_windows({0, 0, 300, 300}, {16, 16})) {
    EXPECT_NE(held.scenes[0].coverage.any(window), training.scenes[1].coverage.any(window));
  }
}

TEST_F(Sampling, ManyScenesAreHeldOutWhole) {
  for (int index = 0; index < 10; ++index) add_scene(std::to_string(index), 70, 70);
  Dataset training = survey();
  EXPECT_EQ(hold_out(training, {0.2, 1}).data.scenes.size(), 2);
  EXPECT_EQ(training.scenes.size(), 8);
}

TEST(ReadingAhead, GivesTheItemsBeforeAFailureAndThenTheFailure) {
  int count = 0;
  ReadAhead<int> numbers(2, [&](int& item) {
    if (count == 5) throw Error("unreadable");
    item = count++;
    return true;
  });
  for (int expected = 0; expected < 5; ++expected) EXPECT_EQ(*numbers.next(), expected);
  EXPECT_TRUE(fails_with([&] { numbers.next(); }, {"unreadable"}));
}

}  // namespace
}  // namespace delta::ml
