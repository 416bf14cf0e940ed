// Models that NASA DELTA trained, against Keras's output for a scene of 96 rows, 128 columns and six bands.
#include <cmath>

#include "nasa/load_model.h"
#include "tests/formats/keras_models.h"
#include "tests/support/rasters.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kRows = 96;
constexpr int64_t kColumns = 128;
constexpr int64_t kBands = 6;

std::vector<float> interleaved(const fs::path& path, int64_t bands) {
  std::vector<float> values(kRows * kColumns * bands);
  for (int band = 0; band < bands; ++band) {
    const std::vector<double> plane = testing::read_band(path, band + 1);
    for (size_t pixel = 0; pixel < plane.size(); ++pixel)
      values.at(pixel * bands + band) = static_cast<float>(plane[pixel]);
  }
  return values;
}

// Squares of `side` pixels, one every four, that leave `margin` free at the edges.
std::vector<float> chunks_of(const std::vector<float>& image, int64_t side, int64_t margin) {
  const int64_t bands = std::ssize(image) / (kRows * kColumns);
  std::vector<float> chunks;
  for (int64_t top = margin; top + side + margin <= kRows; top += 4) {
    for (int64_t left = margin; left + side + margin <= kColumns; left += 4) {
      for (int64_t row = top; row < top + side; ++row) {
        const auto start = image.begin() + (row * kColumns + left) * bands;
        chunks.insert(chunks.end(), start, start + side * bands);
      }
    }
  }
  return chunks;
}

class NasaSamples : public ::testing::Test {
 protected:
  void SetUp() override {
    if (testing::real_data().empty()) GTEST_SKIP() << "set DELTA_TEST_DATA to run the tests on NASA DELTA's models";
    scene = interleaved(samples / "scene.tiff", kBands);
    for (float& value : scene) value = std::clamp(value / 20000 - 0.25F, 0.0F, 2.0F);
  }

  static ::testing::AssertionResult agree(const std::vector<float>& ours, const std::vector<float>& expected) {
    const auto [lowest, highest] = std::ranges::minmax(expected);
    return testing::agree(ours, expected, 1e-4 * (highest - lowest));
  }

  void expect_raster(const fs::path& file, const std::string& kind) const {
    const Model model = load_model(samples / file);
    EXPECT_EQ(model.output.targets.empty() ? model.output.task->name : "targets", kind) << file;
    const auto expected = interleaved(samples / "expected" / (file.stem() += ".tiff"), model.shape().output_channels);
    EXPECT_TRUE(agree(testing::output_of(model, {1, kRows, kColumns, kBands}, scene), expected)) << file;
  }

  const fs::path samples = testing::real_data().parent_path() / "nasa-delta/samples";
  std::vector<float> scene;
};

TEST_F(NasaSamples, FullyConvolutionalModelsGiveTheirRasters) {
  expect_raster("autoencoder.h5", "reconstruction");
  expect_raster("fcn.h5", "classes");
  expect_raster("fcn_saved.savedmodel", "classes");
  expect_raster("pretrained.h5", "targets");
  expect_raster("efficientnet.h5", "reconstruction");
}

TEST_F(NasaSamples, TheChunkModelGivesItsRaster) {
  const Model model = load_model(samples / "chunk.h5");
  const std::vector<float> chunks = chunks_of(scene, 8, 0);
  const Shape shape{std::ssize(chunks) / (kBands * 8 * 8), 8, 8, kBands};
  const std::vector<float> expected = chunks_of(interleaved(samples / "expected/chunk.tiff", 3), 4, 2);
  EXPECT_TRUE(agree(testing::output_of(model, shape, chunks), expected));
}

}  // namespace
}  // namespace delta::ml
