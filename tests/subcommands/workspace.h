// A folder with small labelled scenes and configs for them, in which tests run the real program.
#pragma once

#include "ml/metrics/figure_table.h"
#include "tests/support/program.h"
#include "tests/support/rasters.h"

namespace delta::testing {

using Words = std::vector<std::string>;

inline constexpr const char* kData = R"(
dataset: {images: images, labels: labels}
train:
  validation: {images: other/image.tif, labels: other/label.tif}
test: {images: other/image.tif, labels: other/label.tif}
)";

inline constexpr const char* kSmallRun = R"(
io: {tile_size: 16}
train:
  plan: true
  batch_size: 3
  network:
    layers:
      - Input: {shape: [~, ~, num_bands]}
      - Conv2D: {filters: 8, kernel_size: 3, padding: same, use_bias: false}
      - BatchNormalization: {momentum: 0.9}
      - ReLU: {name: fine}
      - MaxPooling2D:
      - Dropout: {rate: 0.1}
      - Conv2DTranspose: {filters: 8, kernel_size: 2, strides: 2, activation: relu, name: coarse}
      - Concatenate: {inputs: [fine, coarse]}
      - Conv2D: {filters: num_classes, kernel_size: 1, activation: softmax}
)";

// Class 10 is smooth ground. Class 80 is a checkerboard of the same two values, so no rule on single pixels finds it.
inline void write_pair(const std::filesystem::path& image, const std::filesystem::path& labels, int rows, int columns) {
  const auto is_rough = [](int row, int column) { return (row / 13 + column / 17) % 2 == 1; };
  const auto brightness = [=](int row, int column, int band) {
    const int bright = is_rough(row, column) ? (row + column) % 2 : row / 26 % 2;
    return 2000 + 1500 * bright + (row * 31 + column * 17 + band * 7) % 23;
  };
  write_raster(image, {.rows = rows, .columns = columns, .bands = 2, .type = GDT_UInt16, .value = brightness});
  write_raster(labels, {.rows = rows, .columns = columns, .value = [=](int row, int column, int) {
                          return is_rough(row, column) ? 80 : 10;
                        }});
}

class Workspace : public ::testing::Test {
 protected:
  void SetUp() override {
    write_pair(folder / "images/a.tif", folder / "labels/a.tif", 52, 45);
    write_pair(folder / "images/b.tif", folder / "labels/b.tif", 11, 37);
    write_pair(folder / "other/image.tif", folder / "other/label.tif", 47, 29);
    folder.write("data.yaml", kData);
    folder.write("small.yaml", kSmallRun);
  }

  static Words small_run(const Words& more) {
    Words words = {"train", "data.yaml", "small.yaml"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  Outcome succeeds(const Words& words) const {
    Outcome outcome = run_delta(folder.path(), words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  // It must also leave the folder as it was.
  ::testing::AssertionResult refuses(const Words& words, int status, std::initializer_list<std::string> parts) const {
    const Words before = names_in(folder.path());
    const Outcome outcome = run_delta(folder.path(), words);
    if (outcome.status != status || !outcome.out.empty() || names_in(folder.path()) != before) {
      return ::testing::AssertionFailure() << "status " << outcome.status << ", or output left behind: " << outcome.err;
    }
    return mentions(outcome.err, parts);
  }

  ::testing::AssertionResult refuses_setting(const std::string& setting,
                                             std::initializer_list<std::string> parts) const {
    return refuses(small_run({"-o", "out/model.delta", "--set", setting}), 1, parts);
  }

  std::string model_of(const std::string& run) const {
    std::string bytes = contents_of(folder / run / "model.delta");
    EXPECT_FALSE(bytes.empty()) << run;
    return bytes;
  }

  // A column of metrics.csv, without its empty cells.
  std::vector<double> metrics(const std::string& run, const std::string& name) const {
    std::vector<double> values;
    for (const ml::FigureRow& row : ml::read_figure_table(contents_of(folder / run / "metrics.csv")).rows) {
      if (name == "step") values.push_back(static_cast<double>(row.step));
      if (row.figures.contains(name)) values.push_back(row.figures.at(name));
    }
    return values;
  }

  ScratchFolder folder;
};

}  // namespace delta::testing
