// Scenes unlike the training data. A model's description of its imagery needs no learning, so the runs take one step.
#include <cmath>
#include <regex>

#include "config/json.h"
#include "formats/model_file.h"
#include "nasa/load_model.h"
#include "tests/subcommands/workspace.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;
using config::Value;
using Ground = std::function<double(int row, int column, int band)>;

constexpr int kSide = 96;
const fs::path kFormatOne = fs::path(DELTA_SOURCE_FOLDER) / "tests/formats/1";

constexpr const char* kOneStep = R"(
io: {tile_size: 16}
train:
  plan: true
  total_steps: 1
  batch_size: 1
  validation: {from_training: false}
  network:
    layers:
      - Input: {shape: [~, ~, num_bands]}
      - Conv2D: {filters: num_classes, kernel_size: 1, activation: softmax}
)";

// From -1 to 1.
double wobble(int row, int column, int band) {
  return 2 * std::fmod(std::abs(std::sin(row * 12.9898 + column * 78.233 + band * 37.719)) * 43758.5453, 1) - 1;
}

// Ten thousand times the reflectance of water, forest and soil, in blue, green, red and near infrared.
double cover(int kind, int row, int column, int band) {
  constexpr double kSpectra[3][4] = {{600, 500, 300, 150}, {300, 600, 400, 3500}, {1100, 1500, 1900, 2600}};
  return kSpectra[kind][band % 4] * (1 + 0.1 * wobble(row, column, -1) + 0.03 * wobble(row, column, band));
}

int kind_at(int row, int column) { return (row / 8 + column / 8) % 3; }
double landscape(int row, int column, int band) { return cover(kind_at(row, column), row, column, band); }
double snow(int row, int column, int band) { return 8500 - 400 * band + 300 * wobble(row, column, band); }

Ground changed(double offset, double scale) {
  return [=](int row, int column, int band) { return landscape(row, column, band) * scale + offset; };
}

Ground snow_above(int line) {
  return [=](int row, int column, int band) { return (row < line ? snow : landscape)(row, column, band); };
}

class Novelty : public Workspace {
 protected:
  void SetUp() override { folder.write("one_step.yaml", kOneStep); }

  void write(const std::string& name, const Ground& ground, int bands = 4) const {
    write_raster(folder / name,
                 {.rows = kSide, .columns = kSide, .bands = bands, .type = GDT_Float32, .value = ground});
  }

  void train(const Words& data, const std::string& model = "m.delta") const {
    Words words = {"train", "one_step.yaml", "-o", model, "--overwrite"};
    words.insert(words.end(), data.begin(), data.end());
    succeeds(words);
  }

  void train_on(const Ground& ground, int bands = 4, const std::function<int(int, int)>& kind = kind_at) const {
    write("seen.tif", ground, bands);
    write_raster(folder / "labels.tif", {.rows = kSide, .columns = kSide, .value = [&](int row, int column, int) {
                                           return kind(row, column);
                                         }});
    train({"--image", "seen.tif", "--label", "labels.tif"});
  }

  Outcome classify(const std::string& images, const Words& more = {}, const std::string& model = "m.delta") const {
    Words words = {"classify", model, images, "-o", "maps/", "--overwrite"};
    words.insert(words.end(), more.begin(), more.end());
    return run_delta(folder.path(), words);
  }

  // The largest of the images', all of which must be mapped.
  double share_of(const std::string& images, Words more = {}, const std::string& model = "m.delta") const {
    more.emplace_back("--json");
    const Outcome outcome = classify(images, more, model);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const Value report = config::parse_json(outcome.out);
    double largest = 0;
    for (const Value& image : report.at("images").items())
      largest = std::max(largest, image.at("unfamiliar_share").number());
    return largest;
  }

  ::testing::AssertionResult stops(const std::string& image, std::initializer_list<std::string> parts,
                                   const std::string& model = "m.delta") const {
    return refuses({"classify", model, image, "-o", "stopped.tif"}, 1, parts);
  }

  // With the settings that the error names.
  double share_after_remedy(const std::string& image) const {
    const std::string error = classify(image).err;
    const std::regex setting("--set (?:'([^']+)'|([^ ;]+))");
    Words more;
    for (std::sregex_iterator found(error.begin(), error.end(), setting), end; found != end; ++found)
      more.insert(more.end(), {"--set", found->str(1) + found->str(2)});
    EXPECT_FALSE(more.empty()) << error;
    return share_of(image, more);
  }
};

TEST_F(Novelty, OtherUnitsAreNamedWithARemedyThatWorks) {
  train_on(landscape);
  EXPECT_LT(share_of("seen.tif"), 0.03);
  const std::vector<std::pair<Ground, std::string>> cases = {
      {changed(1000, 1), "an offset of 1000"},
      {changed(0, 0.5), "0.5 times"},
      {changed(0, 1e-4), "0.0001 times"},
      {changed(0.2 / 2.75e-5, 1e-4 / 2.75e-5), "an offset of 7272.73 and another scale"}};
  for (const auto& [ground, cause] : cases) {
    write("new.tif", ground);
    EXPECT_TRUE(stops("new.tif", {"new.tif", cause, "--unfamiliar map"}));
    EXPECT_LT(share_after_remedy("new.tif"), 0.03) << cause;
  }
}

TEST_F(Novelty, BandsThatDoNotGoTogetherAreUnfamiliarThoughEachIsInItsRange) {
  train_on(landscape);
  write("mixed.tif", [](int row, int column, int band) { return cover(band == 3 ? 0 : 2, row, column, band); });
  EXPECT_TRUE(stops("mixed.tif", {"unlike the training data"}));
  write("reversed.tif", [](int row, int column, int band) { return landscape(row, column, 3 - band); });
  EXPECT_TRUE(stops("reversed.tif", {"reverse order", "-b 4 -b 3 -b 2 -b 1"}));
}

TEST_F(Novelty, FractionsInPlaceOfBytesStopThoughBlackIsFamiliar) {
  const auto picture = [](int row, int column, int band) {
    return row < 20 && row > 2 && column > 2 ? 1 + (row + column + band) % 3
                                             : std::round(landscape(row, column, band) / 20);
  };
  folder.write("one_step.yaml", std::string(kOneStep) + "dataset: {images: {preprocess: [standardize]}}");
  train_on(picture, 3);
  write(
      "new.tif", [&](int row, int column, int band) { return picture(row, column, band) / 255; }, 3);
  EXPECT_TRUE(stops("new.tif", {"far from the range", "images.scale=255"}));
}

TEST_F(Novelty, ASceneOfOneClassIsFamiliarHoweverRareThatWas) {
  const auto kind = [](int row, int column) { return row < 3 && column < 4 ? 0 : 1 + column / 8 % 2; };
  train_on([&](int row, int column, int band) { return cover(kind(row, column), row, column, band); }, 4, kind);
  for (const int only : {0, 1, 2}) {
    write("new.tif", [=](int row, int column, int band) { return cover(only, row + 500, column, band); });
    EXPECT_LT(share_of("new.tif"), 0.2) << only;
  }
}

TEST_F(Novelty, TheShareIsStatedAndTheRasterShowsWhere) {
  train_on(landscape);
  write("new.tif", [](int row, int column, int band) { return column == 0 ? NAN : snow_above(24)(row, column, band); });
  EXPECT_NEAR(share_of("new.tif", {"--novelty", "novelty.tif"}), 0.25, 0.06);
  EXPECT_TRUE(mentions(classify("new.tif", {"--novelty", "tiled.tif", "--tile-size", "40"}).err, {"% unfamiliar"}));
  const std::vector<double> novelty = read_band(folder / "novelty.tif");
  const std::vector<double> tiled = read_band(folder / "tiled.tif");
  int misjudged = 0;
  for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
    ASSERT_EQ(std::isnan(novelty[pixel]), pixel % kSide == 0);
    if (pixel % kSide == 0) continue;
    ASSERT_FLOAT_EQ(novelty[pixel], tiled[pixel]);
    misjudged += (novelty[pixel] > 1) != (pixel / kSide < 24) ? 1 : 0;
  }
  EXPECT_LT(misjudged, kSide * kSide / 50);
}

TEST_F(Novelty, OnlyThePixelsThatAreMappedCount) {
  train_on(landscape);
  write("snowy.tif", snow_above(72));
  EXPECT_TRUE(stops("snowy.tif", {"another season", "--init"}));
  EXPECT_NEAR(share_of("snowy.tif", {"--unfamiliar", "map"}), 0.75, 0.05);
  write("filled.tif", [](int row, int column, int band) { return row < 80 ? 7777 : landscape(row, column, band); });
  EXPECT_TRUE(stops("filled.tif", {"nodata_value=7777"}));
  EXPECT_LT(share_after_remedy("filled.tif"), 0.05);
}

TEST_F(Novelty, ABatchGoesOnPastAnUnfamiliarSceneAndEachShardStopsAtIt) {
  train_on(landscape);
  write("scenes/a.tif", snow);
  write("scenes/b.tif", landscape);
  const Outcome outcome = classify("scenes", {"--json"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(config::parse_json(outcome.out)["images"].items().at(0)["unfamiliar_share"].number(), 1);
  EXPECT_TRUE(mentions(outcome.err, {"1 mapped", "1 failed"}));
  EXPECT_FALSE(fs::exists(folder / "maps/a.tif"));
  EXPECT_TRUE(fs::exists(folder / "maps/b.tif"));
  for (const char* shard : {"0/2", "1/2"})
    EXPECT_TRUE(mentions(classify("scenes/a.tif", {"--shard", shard}).err, {"error", "unlike the training data"}));
}

TEST_F(Novelty, ATestIsScoredAllTheSameAndSaysSo) {
  train_on(landscape);
  write("new.tif", changed(1000, 1));
  const Outcome outcome = succeeds({"test", "m.delta", "--image", "new.tif", "--label", "labels.tif"});
  EXPECT_TRUE(mentions(outcome.err, {"unlike the training data", "test.images.offset=-1000"}));
  EXPECT_FALSE(outcome.out.empty());
}

TEST_F(Novelty, AModelThatIsTrainedFurtherKnowsTheOldImageryAndTheNew) {
  train_on(landscape);
  write("snow.tif", snow);
  write("neither.tif", changed(1000, 1));
  ml::Model undescribed = ml::load_model(folder / "m.delta");
  undescribed.inputs.seen.reset();
  ml::save_model(undescribed, folder / "old.delta");
  for (const char* start : {"m.delta", "old.delta"}) {
    train({"--image", "snow.tif", "--label", "labels.tif", "--init", start}, "both.delta");
    EXPECT_LT(share_of("seen.tif", {}, "both.delta"), 0.05) << start;
    EXPECT_LT(share_of("snow.tif", {}, "both.delta"), 0.05) << start;
  }
  train({"--image", "snow.tif", "--label", "labels.tif", "--init", "m.delta"}, "both.delta");
  EXPECT_TRUE(stops("neither.tif", {"an offset of 1000"}, "both.delta"));
}

TEST_F(Novelty, AnyNumberOfBandsIsDescribedInLittleRoom) {
  for (const int bands : {1, 120}) {
    train_on(landscape, bands);
    write(
        "new.tif", [](int row, int column, int band) { return landscape(row + 504, column, band); }, bands);
    EXPECT_LT(share_of("new.tif"), 0.05) << bands;
    write("new.tif", changed(3000, 1), bands);
    EXPECT_TRUE(stops("new.tif", {"unlike the training data"})) << bands;
    EXPECT_LT(fs::file_size(folder / "m.delta"), 150'000U);
  }
}

TEST_F(Novelty, ABandThatTheNetworkIgnoresDoesNotCount) {
  const auto with_fifth = [](double value) {
    return [=](int row, int column, int band) { return band == 4 ? value : landscape(row, column, band); };
  };
  train_on(with_fifth(3), 5);
  write("new.tif", with_fifth(200), 5);
  EXPECT_LT(share_of("new.tif"), 0.03);
}

TEST_F(Novelty, AModelOfAQuantityHasItToo) {
  write("seen.tif", landscape);
  write(
      "height.tif", [](int row, int column, int) { return 0.37 * row + column; }, 1);
  train({"--image", "seen.tif", "--label", "height.tif", "--set", "dataset.quantity=height", "--set",
         "train.network.layers=[Input: {shape: [~, ~, 4]}, Conv2D: {filters: 1, kernel_size: 1}]"});
  write("new.tif", snow_above(24));
  EXPECT_NEAR(share_of("new.tif", {"--novelty", "novelty.tif"}), 0.25, 0.06);
  EXPECT_GT(read_band(folder / "novelty.tif").front(), 1);
}

TEST_F(Novelty, AModelOfFormatOneStopsOnlyForOtherUnits) {
  const std::string model = kFormatOne / "model.delta";
  const auto write_times = [&](double factor) {
    const std::array bands = {read_band(kFormatOne / "image.tif", 1), read_band(kFormatOne / "image.tif", 2)};
    write(
        "new.tif",
        [&](int row, int column, int band) { return factor * bands[band][(row * kSide + column) % bands[0].size()]; },
        2);
  };
  for (const double factor : {0.5, 3.0}) {
    write_times(factor);
    EXPECT_EQ(classify("new.tif", {}, model).status, 0) << factor;
  }
  EXPECT_TRUE(mentions(classify("new.tif", {}, model).err, {"warning", "may be wrong"}));
  for (const double factor : {1e-4, 257.0}) {
    write_times(factor);
    EXPECT_TRUE(stops("new.tif", {"far from the range", "scale"}, model)) << factor;
  }
  EXPECT_TRUE(refuses({"classify", model, "new.tif", "--novelty", "n.tif"}, 1, {"--novelty", "train it again"}));
}

class RealNovelty : public Novelty {
 protected:
  void SetUp() override {
    if (real_data().empty()) GTEST_SKIP() << "set DELTA_TEST_DATA to run the tests on real data";
    Novelty::SetUp();
    fs::create_directory_symlink(real_data(), folder / "data");
  }
};

TEST_F(RealNovelty, ChiapasStopsInAnotherSeasonAndWithEachMistake) {
  constexpr int kColumns = 250;
  const std::string scene = "data/chiapas/LE70220491999322EDC01_stack.gtif";
  train({"--image", scene, "--label", "data/chiapas/training_data.shp", "--label-field", "id"});
  EXPECT_LT(share_of(scene), 0.05);
  EXPECT_TRUE(stops("data/chiapas/LE70220492002106EDC00_stack.gtif", {"another season", "--init"}));
  std::vector<std::vector<double>> bands;
  for (int band = 1; band <= 8; ++band) bands.push_back(read_band(folder / scene, band));
  const auto write_with = [&](const std::function<double(size_t pixel, int band)>& value) {
    write_raster(folder / "new.tif",
                 {.rows = kColumns,
                  .columns = kColumns,
                  .bands = 8,
                  .type = GDT_Int16,
                  .value = [&](int row, int column, int band) { return value(row * kColumns + column, band); }});
  };
  write_with([&](size_t pixel, int band) { return bands[band][pixel] + 1000; });
  EXPECT_TRUE(stops("new.tif", {"an offset of 1000"}));
  EXPECT_LT(share_after_remedy("new.tif"), 0.05);
  write_with([&](size_t pixel, int band) { return bands[7 - band][pixel]; });
  EXPECT_TRUE(stops("new.tif", {"reverse order"}));
  EXPECT_LT(share_after_remedy("new.tif"), 0.05);
  write_with([&](size_t pixel, int band) { return bands[band][pixel] / 2; });
  EXPECT_TRUE(stops("new.tif", {"another scale, 0.5 times"}));
  EXPECT_LT(share_after_remedy("new.tif"), 0.05);

  const std::vector<double> truth = read_band(folder / "data/chiapas/training_data.gtif");
  for (int only = 1; only <= 5; ++only) {
    std::vector<size_t> own;
    for (size_t pixel = 0; pixel < truth.size(); ++pixel) {
      if (truth[pixel] == only) own.push_back(pixel);
    }
    write_with([&](size_t pixel, int band) { return bands[band][own.at(pixel % own.size())]; });
    EXPECT_LT(share_of("new.tif"), 0.25) << only;
  }
}

TEST_F(RealNovelty, NoTestImageOfFourSetsComesNearToStopping) {
  const std::vector<std::pair<std::string, std::string>> sets = {
      {"{images: data/amazon/training/images, labels: {files: data/amazon/training/masks, size_mismatch: crop}}",
       "amazon/validation/images"},
      {"{images: data/banepa/train, labels: data/banepa/buildings.geojson}", "banepa/test"},
      {"{images: data/dubai/train/images, labels: {files: data/dubai/train/masks, ignore: ['#9b9b9b', '#000000']}}",
       "dubai/test/images"},
      {"{images: data/trees/train, labels: {files: data/trees/train.gpkg, buffer: 2, background: 0}}", "trees/test"}};
  for (const auto& [dataset, images] : sets) {
    folder.write("set.yaml", "dataset: " + dataset);
    train({"set.yaml"});
    EXPECT_LT(share_of("data/" + images), 0.25) << images;
  }
}

}  // namespace
}  // namespace delta::testing
