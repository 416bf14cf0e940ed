#include "workflows/demo/demo.h"

#include <cmath>
#include <map>

#include "tests/support/checks.h"
#include "tests/support/clean_environment.h"
#include "workflows/demo/comparison.h"

namespace delta::ml {
namespace {

constexpr int kClasses = 6;

// A cell of the spectral space, about as wide as the sensor's noise.
uint64_t cell_of(const Landscape& landscape, size_t pixel) {
  uint64_t cell = 0;
  for (size_t band = 0; band < kLandscapeBands.size(); ++band) {
    cell = cell * 256 + std::lround(100 + 60 * landscape.reflectance[pixel * kLandscapeBands.size() + band]);
  }
  return cell;
}

// The best rule for two equally likely classes gives each cell to the one that is denser there. Its accuracy is
// measured on the very pixels that it is made from, which can only flatter it.
TEST(Landscapes, DefeatTheBestPerPixelRule) {
  std::map<uint64_t, std::array<double, kClasses>> counts;
  std::array<double, kClasses> totals{};
  for (int seed = 1; seed <= 4; ++seed) {
    const Landscape landscape = generate_landscape({256, 256}, seed);
    for (size_t pixel = 0; pixel < landscape.classes.size(); ++pixel) {
      ++counts[cell_of(landscape, pixel)][landscape.classes[pixel]];
      ++totals[landscape.classes[pixel]];
    }
  }
  const auto best_accuracy = [&](Cover first, Cover second) {
    const auto a = static_cast<size_t>(first);
    const auto b = static_cast<size_t>(second);
    double accuracy = 0;
    for (const auto& [cell, count] : counts) accuracy += std::max(count[a] / totals[a], count[b] / totals[b]) / 2;
    return accuracy;
  };
  EXPECT_LT(best_accuracy(Cover::forest, Cover::vineyard), 0.55);
  EXPECT_LT(best_accuracy(Cover::road, Cover::building), 0.55);
  EXPECT_GT(best_accuracy(Cover::water, Cover::field), 0.99);
}

TEST(Demo, DrawsTwoPixelsToACharacter) {
  imagery::Picture picture({2, 1}, 0xff0000);
  picture.at(1, 0) = 0x0000ff;
  EXPECT_EQ(as_half_blocks(picture, true), "\x1b[38;2;255;0;0m\x1b[48;2;0;0;255m▀\x1b[0m\n");
  EXPECT_EQ(as_half_blocks(picture, false), "\x1b[38;5;196m\x1b[48;5;21m▀\x1b[0m\n");
}

TEST(Demo, RunsTwiceInItsOwnFolderAndNeverInAnother) {
  const testing::ScratchFolder folder;
  const testing::CapturedLog log;
  const config::Layers brief{.overrides = {config::parse_assignment("train.total_steps=2"),
                                           config::parse_assignment("train.network.params.width=2")}};
  const DemoResult first = run_demo(folder / "demo", brief);
  EXPECT_EQ(compute_scores(first.confusion).pixels, first.landscape.size.area());
  EXPECT_TRUE(testing::contents_of(first.picture).starts_with("\x89PNG"));
  EXPECT_TRUE(run_demo(folder / "demo", brief).classes == first.classes);
  folder.write("demo/config.yaml", testing::contents_of(first.config) + "# mine\n");
  EXPECT_TRUE(testing::fails_with([&] { run_demo(folder / "demo", brief); }, {"has been edited"}));

  folder.write("mine/config.yaml", "dataset: {}");
  EXPECT_TRUE(testing::fails_with([&] { run_demo(folder / "mine", brief); }, {"not the folder of an earlier demo"}));
  EXPECT_EQ(testing::contents_of(folder / "mine/config.yaml"), "dataset: {}");
}

}  // namespace
}  // namespace delta::ml
