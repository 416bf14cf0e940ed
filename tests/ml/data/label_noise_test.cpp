// Masks that were compressed with loss or resized smoothly give the classes that were drawn, or an error.
#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "tests/ml/data/labelled_ground.h"

namespace delta::ml {
namespace {

using namespace testing;
using Codes = std::vector<int64_t>;
constexpr int kSide = 96;

// The index of the class: two discs on a background.
int drawn(double row, double column) {
  return std::hypot(row - 28, column - 30) < 22 ? 1 : std::hypot(row - 68, column - 66) < 24 ? 2 : 0;
}

// Each pixel is the mean of `points` x `points` places in it.
RasterRecipe mask_of(const Codes& codes, int bands = 1, int points = 1) {
  return {.rows = kSide, .columns = kSide, .bands = bands, .value = [=](int row, int column, int band) {
            double sum = 0;
            for (int point = 0; point < points * points; ++point) {
              const int down = point / points;
              const int64_t code = codes[drawn(row + (down + 0.5) / points, column + (point % points + 0.5) / points)];
              sum += static_cast<double>(code >> (8 * (bands - 1 - band)) & 0xff);
            }
            return sum / (points * points);
          }};
}

RasterRecipe saved_as(RasterRecipe recipe, const char* driver, std::vector<const char*> options) {
  recipe.driver = driver;
  recipe.options = std::move(options);
  return recipe;
}

class NoisyLabels : public LabelledGround {
 protected:
  NoisyLabels() { add_image("a", image_at(0, 0, kSide, kSide)); }

  void use_mask(const RasterRecipe& recipe) { use(write_raster(folder / "mask.img", recipe)); }

  // The same pixels in a file that does not say what they went through.
  void save_again_as_png(int bands) {
    std::vector<std::vector<double>> values;
    for (int band = 1; band <= bands; ++band) values.push_back(read_band(folder / "mask.img", band));
    use_mask({.rows = kSide,
              .columns = kSide,
              .bands = bands,
              .value = [&](int row, int column, int band) { return values[band][row * kSide + column]; },
              .driver = "PNG"});
  }

  // Whether nearly all pixels have the class that they were drawn with, and hardly any has another.
  ::testing::AssertionResult gives(const Codes& values) const {
    const Dataset dataset = survey();
    const Codes found = values_in(dataset);
    int wrong = 0;
    int unlabelled = 0;
    for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
      const int row = pixel / kSide;
      if (found[pixel] == values[drawn(row + 0.5, pixel % kSide + 0.5)]) continue;
      ++(found[pixel] < 0 ? unlabelled : wrong);
    }
    const size_t classes = values[1] == values[2] ? 2 : 3;
    if (dataset.classes.size() == classes && wrong <= 10 && unlabelled <= 300) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << classes_of(dataset) << wrong << " wrong, " << unlabelled << " unlabelled";
  }
};

TEST_F(NoisyLabels, GreyMasksInLossyFormatsGiveTheirClasses) {
  for (const Codes& codes : {Codes{0, 255, 255}, Codes{0, 128, 255}}) {
    for (const char* quality : {"QUALITY=100", "QUALITY=95", "QUALITY=75"}) {
      use_mask(saved_as(mask_of(codes), "JPEG", {quality}));
      EXPECT_TRUE(gives(codes)) << quality;
    }
    save_again_as_png(1);
    EXPECT_TRUE(gives(codes));
    use_mask(saved_as(mask_of(codes), "GTiff", {"COMPRESS=JPEG"}));
    EXPECT_TRUE(gives(codes));
  }
  EXPECT_TRUE(mentions(log.text(), {"nearest of 0, 128, 255", "[dataset.classes]"}));
}

TEST_F(NoisyLabels, ColourMasksInLossyFormatsGiveTheirClasses) {
  const Codes colours{0x3c1098, 0x6ec1e4, 0xfedd3a};
  use_mask(saved_as(mask_of(colours, 3), "JPEG", {"QUALITY=90"}));
  EXPECT_TRUE(gives({1, 2, 3}));
  save_again_as_png(3);
  EXPECT_TRUE(gives({1, 2, 3}));
  settings.classes = {{7, "a", colours[0]}, {5, "b", colours[1]}, {6, "c", colours[2]}};
  EXPECT_TRUE(gives({7, 5, 6}));
}

TEST_F(NoisyLabels, SmoothedEdgesAreNoClasses) {
  for (const int points : {2, 4}) {
    use_mask(mask_of({0, 255, 255}, 1, points));
    EXPECT_TRUE(gives({0, 255, 255}));
    use_mask(mask_of({0x000000, 0x00ff00, 0xff0000}, 3, points));
    EXPECT_TRUE(gives({1, 2, 3}));
  }
}

TEST_F(NoisyLabels, ClassesThatTheNoiseHidesAreRefused) {
  for (const Codes& codes : {Codes{0, 1, 2}, Codes{10, 20, 30}, Codes{0, 2, 255}}) {
    use_mask(saved_as(mask_of(codes), "JPEG", {"QUALITY=90"}));
    EXPECT_TRUE(refuses({"mask.img", "lossy compression", "nearest neighbour"})) << codes[1];
  }
  use_mask(saved_as(mask_of({10, 20, 30}), "JPEG", {"QUALITY=90"}));
  save_again_as_png(1);
  EXPECT_TRUE(refuses({"lossy compression"}));
  // A blend of 0 and 255 passes for 128.
  use_mask(mask_of({0, 128, 255}, 1, 4));
  EXPECT_TRUE(refuses({"smoothing resize"}));
}

// Islands of the `codes`, all over a larger mask.
RasterRecipe islands_of(const Codes& codes) {
  return {.rows = 4 * kSide, .columns = 4 * kSide, .value = [=](int row, int column, int) {
            const double height = std::sin(row / 7.3 + std::sin(column / 11.0)) * std::sin(column / 6.1 + row / 23.0);
            return static_cast<double>(codes[height < 0.3 ? 0 : 1 + (row / 43 + column / 37) % (codes.size() - 1)]);
          }};
}

TEST_F(NoisyLabels, AJpegOfCloseValuesThatWasSavedAgainIsRefused) {
  add_image("a", image_at(0, 0, 4 * kSide, 4 * kSide));
  for (const Codes& codes : {Codes{0, 1}, Codes{0, 1, 2, 3, 4, 5}, Codes{0, 1, 2, 3, 255}}) {
    RasterRecipe mask = islands_of(codes);
    use_mask(saved_as(mask, "JPEG", {"QUALITY=90"}));
    mask.value = [noisy = read_band(folder / "mask.img")](int row, int column, int) {
      return noisy[row * 4 * kSide + column];
    };
    use_mask(saved_as(mask, "PNG", {}));
    EXPECT_TRUE(refuses({"lossy compression"})) << codes.back();
  }
}

TEST_F(NoisyLabels, ASpeckledClassBesideTheNextValueIsKept) {
  add_image("a", image_at(0, 0, 4 * kSide, 4 * kSide));
  RasterRecipe mask = islands_of({0, 1});
  mask.value = [plain = mask.value](int row, int column, int) {
    return plain(row, column, 0) * ((row * 7 + column * column) % 53 == 0 ? 2 : 1);
  };
  use_mask(mask);
  EXPECT_EQ(survey().classes.size(), 3);
}

TEST_F(NoisyLabels, ANoisyFileThatTheSampleMissesIsRefused) {
  const RasterRecipe stripes{.rows = kSide, .columns = kSide, .value = [](int row, int column, int) {
                               return row < 70 && column % 2 == 1 ? 255 : 0;
                             }};
  add("a", image_at(0, 0, kSide, kSide), stripes);
  add("b", image_at(0, 0, kSide, kSide), mask_of({0, 255, 255}, 1, 4));
  EXPECT_TRUE(refuses({"b.tif", "smoothing resize"}));
}

TEST_F(NoisyLabels, ThinAndRareClassesOfCleanMasksAreKept) {
  RasterRecipe mask = mask_of({0, 100, 200});
  mask.value = [plain = mask.value](int row, int column, int) {
    if (row % 12 == 5 && column % 12 == 5) return 1.0 + (row + column) / 12 % 8;
    const bool is_outline = drawn(row + 0.5, column + 0.5) != drawn(row + 0.5, column + 1.5);
    return is_outline ? 50 : plain(row, column, 0);
  };
  use_mask(mask);
  EXPECT_EQ(survey().classes.size(), 12);
  // As in a land-cover map, whose rare codes are next to those of the common ones.
  mask.value = [](int row, int column, int) {
    const Codes rare{2, 3, 4, 5, 142, 143, 144};
    return static_cast<double>(row % 4 == 1 && column % 4 == 1 ? rare[(row + column) % 7] : column < 48 ? 1 : 141);
  };
  use_mask(mask);
  EXPECT_EQ(survey().classes.size(), 9);
  EXPECT_FALSE(mentions(log.text(), {"noisy"}));
}

}  // namespace
}  // namespace delta::ml
