// What must hold of a split for any layout and seed: true shares, stability, and no ground that was trained on.
#include <cmath>
#include <numeric>
#include <set>

#include "delta/tensor/random.h"
#include "imagery/scenes/scene.h"
#include "ml/splits/hold_out.h"
#include "tests/ml/data/labelled_ground.h"

namespace delta::ml {
namespace {

using imagery::Window;
using testing::image_at;
using testing::RasterRecipe;
using Painter = std::function<int(int row, int column)>;

constexpr int kLayouts = 5;
constexpr uint64_t kSeeds = 12;

class BalancedSplit : public testing::LabelledGround {
 protected:
  void paint(const std::string& name, const Window& where, const Painter& label, bool is_placed = true) {
    RasterRecipe image = image_at(where.row, where.column, where.rows, where.columns);
    const uint64_t own = where.row * 10'007 + where.column;
    image.value = [=](int row, int column, int) { return row > 0 ? 1 : mix_bits(own + column) % 200; };
    if (!is_placed) image = {.rows = image.rows, .columns = image.columns, .value = image.value};
    RasterRecipe labels = image;
    labels.value = [&](int row, int column, int) { return label(row, column); };
    add(name, image, labels);
  }

  // Tiles that do not touch. A lake is in one of five, and woods cover from none to half of each.
  void add_tile(int number, const std::string& name, bool is_placed = true) {
    RandomStream random(0, 0, number, "tile");
    const int64_t woods = random.below(48);
    const int64_t lake = number % 5 == 0 ? 10 + random.below(50) : 0;
    paint(
        name, {200 * (number / 10), 200 * (number % 10), 96, 96},
        [=](int row, int column) { return row < lake && column < lake ? 2 : row >= 96 - woods; }, is_placed);
  }

  // Each in a cell of its own, of five classes in turn.
  static Window field(int layout, int number) {
    RandomStream random(layout, 0, number, "field");
    const int cell = number * 37 % 256;
    return {cell / 16 * 16 + 2, cell % 16 * 16 + 2, 4 + random.below(6), 4 + random.below(6)};
  }

  Dataset survey_fields(int layout, const std::vector<int>& numbers) {
    if (!std::filesystem::exists(folder / "images")) add_image("a", image_at(0, 0, 256, 256));
    std::vector<testing::FeatureRecipe> features;
    for (const int number : numbers) {
      const Window box = field(layout, number);
      features.push_back(
          {testing::rectangle(box.row, box.column, box.rows, box.columns), std::to_string(1 + number % 5)});
    }
    use(testing::write_vectors(folder / fmt::format("fields{}.gpkg", files++), features));
    vectors.field = "class";
    return survey();
  }

  static std::vector<int> up_to(int count) {
    std::vector<int> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }

  static std::vector<int64_t> counted_afresh(const Dataset& dataset) {
    std::vector<int64_t> pixels(dataset.class_pixels.size());
    for (const LabelledScene& scene : dataset.scenes) {
      scene.for_each_truth(whole(scene.size), [&](const Window&, const std::vector<int32_t>& classes) {
        for (const int32_t label : classes) {
          if (label >= 0) ++pixels[label];
        }
      });
    }
    return pixels;
  }

  // A class's share of the held-out pixels is within `factor` of its share of all, and training keeps most of it.
  static void expect_true_shares(const Dataset& all, int64_t gap, double factor, double least_trained = 0.7) {
    for (uint64_t seed = 0; seed < kSeeds; ++seed) {
      Dataset training = all;
      const Dataset held = hold_out(training, {.seed = seed, .gap = gap}).data;
      const std::vector<int64_t> pixels = counted_afresh(held);
      ASSERT_EQ(pixels, held.class_pixels);
      for (size_t label = 0; label < pixels.size(); ++label) {
        const double ratio =
            1.0 * pixels[label] / held.labelled_pixels() * all.labelled_pixels() / all.class_pixels[label];
        EXPECT_TRUE(ratio > 1 / factor && ratio < factor) << "seed " << seed << ", class " << label << ": " << ratio;
        EXPECT_GT(training.class_pixels[label], least_trained * all.class_pixels[label]) << seed << " " << label;
      }
    }
  }

  // Which of the first fields lie in which fold, or 1 for those that are held out.
  static std::vector<int> parts_of_fields(const Dataset& all, Split split, int layout, int count) {
    std::vector<int> parts(count);
    for (split.fold = 0; split.fold < std::max<int64_t>(split.folds, 1); ++split.fold) {
      Dataset training = all;
      const Dataset held = hold_out(training, split).data;
      for (int number = 0; number < count; ++number) {
        if (held.scenes.at(0).coverage.any(field(layout, number))) parts[number] = 1 + split.fold;
      }
    }
    return parts;
  }

  static int64_t shared_pixels(const Dataset& first, const Dataset& second) {
    const std::vector<int64_t> one = testing::values_in(first);
    const std::vector<int64_t> other = testing::values_in(second);
    int64_t shared = 0;
    for (size_t pixel = 0; pixel < one.size(); ++pixel) shared += one[pixel] >= 0 && other[pixel] >= 0;
    return shared;
  }

  int files = 0;
};

TEST_F(BalancedSplit, ThinRoadsAreHeldOutInTheirShare) {
  for (int layout = 0; layout < kLayouts; ++layout) {
    RandomStream random(layout, 0, 0, "roads");
    const double start = random.uniform(0, 200);
    const double slope = random.uniform(0, 0.4);
    const int64_t lane = random.below(380);
    paint("a", {0, 0, 384, 384}, [=](int row, int column) {
      return std::abs(row - start - slope * column) < 1.2 || (layout % 2 == 1 && row < 150 && column == lane);
    });
    expect_true_shares(survey(), 2 + layout % 2, 1.5);
  }
}

TEST_F(BalancedSplit, AFloodInOnePartOfTheSceneIsHeldOutInItsShare) {
  for (int layout = 0; layout < kLayouts; ++layout) {
    RandomStream random(layout, 0, 0, "flood");
    const double down = random.uniform(0, 384);
    const double across = random.uniform(0, 384);
    const double radius = 30 + 45 * layout;
    paint("a", {0, 0, 384, 384}, [=](int row, int column) { return std::hypot(row - down, column - across) < radius; });
    expect_true_shares(survey(), 4, 1.5);
  }
}

TEST_F(BalancedSplit, ManyScenesAreHeldOutWithEveryClassInItsShare) {
  for (int number = 0; number < 50; ++number) {
    add_tile(number, std::to_string(number));
    if (number % 10 == 9) expect_true_shares(survey(), 4, 1.6);
  }
}

TEST_F(BalancedSplit, FewPolygonsAreHeldOutFromEveryClass) {
  for (int layout = 0; layout < kLayouts; ++layout)
    expect_true_shares(survey_fields(layout, up_to(30 + 20 * layout)), 2, 3);
}

TEST_F(BalancedSplit, AClassInOnePlaceStaysInTrainingAndIsNamed) {
  paint("a", {0, 0, 256, 256}, [](int row, int column) { return row < 3 && column < 3 ? 7 : row % 2; });
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    Dataset training = survey();
    const HeldOut held = hold_out(training, {.seed = seed, .gap = 8});
    EXPECT_EQ(training.class_pixels[2], 9);
    EXPECT_TRUE(testing::mentions(held.notes.at(0), {"(0 of 9 pixels)", "Label more places"}));
  }
}

TEST_F(BalancedSplit, FoldsScoreEveryLabelOnceWhateverTheGap) {
  const auto check = [](const Dataset& all) {
    for (uint64_t seed = 0; seed < 3; ++seed) {
      std::vector<int64_t> scored(all.scenes[0].size.area(), -1);
      for (int64_t fold = 0; fold < 5; ++fold) {
        Dataset training = all;
        const Dataset held = hold_out(training, {.share = 0.2, .seed = seed, .gap = 5, .folds = 5, .fold = fold}).data;
        ASSERT_EQ(shared_pixels(training, held), 0);
        EXPECT_EQ(counted_afresh(training), training.class_pixels);
        const std::vector<int64_t> values = testing::values_in(held);
        for (size_t pixel = 0; pixel < values.size(); ++pixel) scored[pixel] += values[pixel] + 1;
      }
      EXPECT_TRUE(scored == testing::values_in(all));
    }
  };
  paint("a", {0, 0, 256, 256}, [](int row, int column) { return row < 3 && column < 3 ? 7 : row + column < 90; });
  check(survey());
  check(survey_fields(0, {0, 1, 2, 3, 5, 6, 7, 10, 11, 15}));
  settings.labels.background = "0";
  check(survey_fields(1, up_to(100)));
}

TEST_F(BalancedSplit, AddingOrRemovingThreePolygonsLeavesTheOthersOnTheirSide) {
  for (const Split& kind : {Split{}, Split{.share = 0.2, .folds = 5}}) {
    int moved = 0;
    int compared = 0;
    for (int layout = 0; layout < kLayouts; ++layout) {
      const Dataset before = survey_fields(layout, up_to(30));
      std::vector<int> more = up_to(33);
      const Dataset after = survey_fields(layout, more);
      std::ranges::reverse(more);
      const Dataset reordered = survey_fields(layout, more);
      for (Split split = kind; split.seed < (kind.folds > 0 ? 3 : kSeeds); ++split.seed) {
        const std::vector<int> first = parts_of_fields(before, split, layout, 30);
        const std::vector<int> second = parts_of_fields(after, split, layout, 30);
        EXPECT_EQ(parts_of_fields(reordered, split, layout, 30), second);
        for (int number = 0; number < 30; ++number, ++compared) moved += first[number] != second[number];
      }
    }
    RecordProperty(fmt::format("moved_with_{}_folds", kind.folds), fmt::format("{} of {}", moved, compared));
    EXPECT_LT(moved, (kind.folds > 0 ? 0.15 : 0.05) * compared);
  }
}

TEST_F(BalancedSplit, AddingOrRenamingScenesLeavesTheOthersOnTheirSide) {
  for (const bool is_placed : {true, false}) {
    // Of the first 40 tiles, the pixels that are held out, for each seed in turn.
    const auto held_of = [&](int tiles, int first_name, int step) {
      for (const char* part : {"images", "labels"}) std::filesystem::remove_all(folder / part);
      for (int number = 0; number < tiles; ++number)
        add_tile(number, std::to_string(first_name + step * number), is_placed);
      const Dataset all = survey();
      std::vector<int64_t> pixels(40 * kSeeds);
      for (uint64_t seed = 0; seed < kSeeds; ++seed) {
        Dataset training = all;
        for (const LabelledScene& scene : hold_out(training, {.seed = seed}).data.scenes) {
          const int number = (std::stoi(scene.image->path().stem()) - first_name) / step;
          if (number < 40) pixels[40 * seed + number] = scene.coverage.count();
        }
      }
      return pixels;
    };
    const std::vector<int64_t> before = held_of(40, 100, 1);
    EXPECT_EQ(held_of(40, 900, -1), before);
    const std::vector<int64_t> after = held_of(43, 100, 1);
    double moved = 0;
    for (size_t index = 0; index < before.size(); ++index) moved += std::abs(after[index] - before[index]) / 9216.0;
    RecordProperty(is_placed ? "moved_placed" : "moved_unplaced", fmt::format("{:.1f} of {}", moved, before.size()));
    // A new draw would move 18%.
    EXPECT_LT(moved, 0.07 * before.size());
  }
}

TEST_F(BalancedSplit, AChainOfModelsIsNeverValidatedOnWhatOneOfThemLearnt) {
  const auto check = [](const Dataset& all) {
    std::vector<Dataset> learnt;
    TrainedGround ground{.is_complete = true};
    for (const Split& split : {Split{.share = 0.4, .seed = 1, .gap = 2}, Split{.share = 0.2, .seed = 2, .gap = 2},
                               Split{.share = 0.5, .seed = 3, .gap = 2, .folds = 2}}) {
      Dataset training = all;
      const Dataset held = hold_out(training, split, read_trained_ground(as_text(ground))).data;
      ASSERT_GT(held.labelled_pixels(), all.labelled_pixels() / 25);
      learnt.push_back(training);
      for (const Dataset& earlier : learnt) EXPECT_EQ(shared_pixels(earlier, held), 0);
      ground.add(ground_of(training));
    }
    Dataset training = all;
    EXPECT_TRUE(hold_out(training, {}, ground_of(all)).lacks_unseen_ground);
  };
  for (const bool is_placed : {false, true}) {
    paint(
        "a", {0, 0, 384, 384}, [](int row, int column) { return row % 9 == 0 || column < 50; }, is_placed);
    check(survey());
  }
  check(survey_fields(0, up_to(100)));
}

TEST_F(BalancedSplit, AModelThatWasSplitAlikeLeavesTheSameGroundToValidateOn) {
  const Dataset all = survey_fields(0, up_to(30));
  Dataset first = all;
  const Dataset held = hold_out(first, {.gap = 2}).data;
  Dataset second = all;
  EXPECT_EQ(testing::values_in(hold_out(second, {.gap = 2}, ground_of(first)).data), testing::values_in(held));
}

TEST_F(BalancedSplit, NewPolygonsAreMostlyLeftToTraining) {
  for (int layout = 0; layout < kLayouts; ++layout) {
    const Dataset old = survey_fields(layout, up_to(24));
    const TrainedGround ground = ground_of(old);
    for (const int count : {30, 32, 40}) {
      const Dataset all = survey_fields(layout, up_to(count));
      for (uint64_t seed = 0; seed < 3; ++seed) {
        Dataset training = all;
        const Dataset held = hold_out(training, {.seed = seed}, ground).data;
        for (size_t label = 0; label < 5; ++label)
          EXPECT_LE(held.class_pixels[label], 0.6 * (all.class_pixels[label] - old.class_pixels[label]));
        EXPECT_TRUE(count < 40 || held.labelled_pixels() > 0);
      }
    }
  }
}

TEST_F(BalancedSplit, FoldsNameAClassInOnePlaceHoweverItIsCut) {
  for (const int side : {3, 12, 40}) {
    paint("a", {0, 0, 256, 256}, [=](int row, int column) {
      return std::min(row, column) >= 124 && std::max(row, column) < 124 + side ? 2 : column < 90;
    });
    const Dataset all = survey();
    for (int64_t fold = 0; fold < 5; ++fold) {
      Dataset training = all;
      const HeldOut held = hold_out(training, {.share = 0.2, .gap = 2, .folds = 5, .fold = fold});
      EXPECT_EQ(std::set(held.confined_classes.begin(), held.confined_classes.end()), std::set<int64_t>{2}) << side;
    }
  }
}

TEST_F(BalancedSplit, SquaresCountWhatIsScoredInThem) {
  const auto check = [](Dataset training, const Split& split, const TrainedGround& ground) {
    const HeldOut held = hold_out(training, split, ground);
    int64_t scored = 0;
    int64_t shown = 0;
    for (const SplitSquare& square : held.layout.squares) {
      scored += square.scored_pixels;
      if (square.part == 1) shown += square.window.area();
    }
    EXPECT_EQ(scored, held.data.labelled_pixels());
    EXPECT_LT(scored, shown);
  };
  paint("a", {0, 0, 384, 384}, [](int row, int column) { return row % 9 == 0 || column < 50; });
  Dataset first = survey();
  hold_out(first, {.share = 0.2, .seed = 1, .gap = 3});
  check(survey(), {.seed = 2, .gap = 2}, ground_of(first));
  // The gap would leave too little of this lake to train on, so it comes off the held-out side.
  paint("a", {0, 0, 256, 256}, [](int row, int column) { return std::hypot(row - 128, column - 128) < 12; });
  check(survey(), {.share = 0.3, .gap = 16}, {});
}

TEST_F(BalancedSplit, TrainedGroundIsKnownOnAnotherGridAndInAnotherCrs) {
  const Painter stripes = [](int row, int) { return row % 2; };
  paint("a", {0, 0, 200, 200}, stripes);
  const TrainedGround ground = ground_of(survey());
  EXPECT_LT(as_text(ground).size(), 50'000);
  // The same zone with its false northing 10,000 km further south, and pixels twice as large.
  const RasterRecipe other{.rows = 100,
                           .columns = 100,
                           .value = [](int row, int, int) { return row % 2; },
                           .transform = {{501'000, 20, 0, 14'000'000, 0, -20}},
                           .crs = "EPSG:32733"};
  add("a", other, other);
  Dataset unseen = survey();
  take_trained_labels(unseen, ground);
  EXPECT_EQ(unseen.scenes[0].coverage.count({0, 0, 100, 50}), 0);
  EXPECT_EQ(unseen.scenes[0].coverage.count({0, 52, 100, 48}), 4800);
}

TEST(TrainedGroundRecord, OneThatOutgrowsAModelsHeaderSaysThatItIsIncomplete) {
  TrainedGround ground{.digests = std::vector<uint64_t>(1'000'001), .is_complete = true};
  std::iota(ground.digests.begin(), ground.digests.end(), 0);
  ground.add({.is_complete = true});
  EXPECT_EQ(ground.digests.size(), 1'000'000);
  EXPECT_FALSE(ground.is_complete);
}

}  // namespace
}  // namespace delta::ml
