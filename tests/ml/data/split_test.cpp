// Gaps and folds of held-out ground.
#include <map>

#include "imagery/scenes/scene.h"
#include "ml/splits/hold_out.h"
#include "tests/ml/data/labelled_ground.h"

namespace delta::ml {
namespace {

using testing::RasterRecipe;
using Pixel = std::pair<int64_t, int64_t>;

class Splitting : public testing::LabelledGround {
 protected:
  static constexpr int kSide = 48;

  // Tiles that lie side by side, named by their row and column. Class 3 is one spot in the first.
  void add_tiles(int count) {
    for (int down = 0; down < count; ++down) {
      for (int across = 0; across < count; ++across) {
        RasterRecipe tile{.rows = kSide, .columns = kSide, .transform = testing::kUtmGrid, .crs = "EPSG:32633"};
        tile.value = [=](int row, int column, int) { return down + across == 0 && row + column < 4 ? 3 : row % 2; };
        (*tile.transform)[0] += 10 * kSide * across;
        (*tile.transform)[3] -= 10 * kSide * down;
        add(fmt::format("{}{}", down, across), tile, tile);
      }
    }
  }

  // On the ground of all tiles together.
  static std::vector<Pixel> pixels_of(const Dataset& dataset) {
    std::vector<Pixel> pixels;
    for (size_t index = 0; index < dataset.scenes.size(); ++index) {
      const std::string name = dataset.scenes[index].image->path().stem().string();
      const int64_t columns = dataset.scenes[index].size.columns;
      const std::vector<int64_t> values = testing::values_in(dataset, index);
      for (int64_t at = 0; at < std::ssize(values); ++at) {
        if (values[at] >= 0)
          pixels.emplace_back((name[0] - '0') * kSide + at / columns, (name[1] - '0') * kSide + at % columns);
      }
    }
    return pixels;
  }

  static int64_t least_distance(const Dataset& first, const Dataset& second) {
    int64_t least = INT64_MAX;
    const std::vector<Pixel> others = pixels_of(second);
    for (const auto& [row, column] : pixels_of(first)) {
      for (const auto& [other_row, other_column] : others)
        least = std::min(least, std::max(std::abs(row - other_row), std::abs(column - other_column)));
    }
    return least;
  }
};

TEST_F(Splitting, TheGapReachesAcrossTheBordersOfFiles) {
  add_tiles(3);
  for (const int64_t gap : {0, 3, 12}) {
    Dataset training = survey();
    const Dataset held = hold_out(training, {.share = 0.25, .seed = 2, .gap = gap}).data;
    EXPECT_EQ(held.labelled_pixels(), 2 * kSide * kSide);
    EXPECT_EQ(training.labelled_pixels(), std::ssize(pixels_of(training)));
    EXPECT_EQ(held.labelled_pixels(), std::ssize(pixels_of(held)));
    const int64_t distance = least_distance(held, training);
    EXPECT_GT(distance, gap);
    EXPECT_LE(distance, gap + gap / 4 + 1);
  }
}

TEST_F(Splitting, TheGapSurroundsBlocksWithinAScene) {
  const RasterRecipe scene{.rows = 190, .columns = 130, .value = [](int row, int, int) { return row % 2; }};
  add("00", scene, scene);
  Dataset training = survey();
  const Dataset held = hold_out(training, {.share = 0.2, .seed = 1, .gap = 5}).data;
  EXPECT_EQ(least_distance(held, training), 6);
}

TEST_F(Splitting, AGapThatLeavesNothingToScoreLeavesTrainingWhole) {
  add_tiles(3);
  Dataset training = survey();
  EXPECT_TRUE(hold_out(training, {.share = 0.25, .gap = 500}).data.scenes.empty());
  EXPECT_EQ(std::ssize(pixels_of(training)), 9 * kSide * kSide);
}

TEST_F(Splitting, FoldsScoreAllGroundOnceWithTheOnlyPlaceOfAClass) {
  add_tiles(3);
  std::map<Pixel, int> scored;
  for (int64_t fold = 0; fold < 4; ++fold) {
    Dataset training = survey();
    const Dataset held = hold_out(training, {.share = 0.25, .seed = 5, .folds = 4, .fold = fold}).data;
    EXPECT_EQ(training.class_pixels[2] + held.class_pixels[2], 10);
    EXPECT_EQ(training.labelled_pixels() + held.labelled_pixels(), 9 * kSide * kSide);
    for (const Pixel& pixel : pixels_of(held)) EXPECT_EQ(++scored[pixel], 1);
  }
  EXPECT_EQ(scored.size(), 9 * kSide * kSide);
}

TEST_F(Splitting, FoldsOfDatesOnShiftedGridsScoreEachPixelOnce) {
  for (int date = 0; date < 3; ++date) {
    RasterRecipe scene{.rows = 256,
                       .columns = 256,
                       .value = [](int row, int, int) { return row % 2; },
                       .transform = testing::kUtmGrid,
                       .crs = "EPSG:32633"};
    (*scene.transform)[0] += 70 * date;
    add(std::to_string(date), scene, scene);
  }
  int64_t scored = 0;
  for (int64_t fold = 0; fold < 4; ++fold) {
    Dataset training = survey();
    const int64_t pixels = hold_out(training, {.share = 0.25, .folds = 4, .fold = fold}).data.labelled_pixels();
    EXPECT_NEAR(static_cast<double>(pixels) / (3 * 256 * 256), 0.25, 0.05);
    scored += pixels;
  }
  EXPECT_EQ(scored, 3 * 256 * 256);
}

}  // namespace
}  // namespace delta::ml
