// Labels of every kind, from the command line to the map and the scores.
#include <nlohmann/json.hpp>

#include "tests/subcommands/workspace.h"
#include "tests/support/vectors.h"

namespace delta::testing {
namespace {

constexpr const char* kBrief = "train: {epochs: 2, steps: 3}\n";

class Labels : public Workspace {
 protected:
  void SetUp() override {
    folder.write("small.yaml", kSmallRun);
    folder.write("brief.yaml", kBrief);
    write_raster(folder / "west.tif", image_at(0, 0, 32, 32));
    write_raster(folder / "east.tif", image_at(0, 32, 32, 32));
    write_vectors(
        folder / "fields.gpkg",
        {{rectangle(0, 0, 8, 40), "water"}, {rectangle(10, 0, 8, 48), "crop"}, {rectangle(900, 0, 8, 8), "alpine"}});
  }

  Outcome train(const Words& more) const {
    Words words{"train", "small.yaml", "brief.yaml"};
    words.insert(words.end(), more.begin(), more.end());
    return succeeds(words);
  }

  // "value name pixels" of each class.
  Words scored(Words words) const {
    words.insert(words.begin(), {"test", "--json"});
    const nlohmann::json scores = nlohmann::json::parse(succeeds(words).out);
    Words classes;
    for (const nlohmann::json& each : scores["classes"]) {
      classes.push_back(
          fmt::format("{} {} {}", each["value"].dump(), each["name"].get<std::string>(), each["pixels"].dump()));
    }
    return classes;
  }
};

TEST_F(Labels, OneVectorFileServesAllSetsAndTheSavedConfigRepeatsAndResumesTheRun) {
  folder.write("data.yaml", R"(
dataset: {images: west.tif, labels: {files: fields.gpkg, field: class}}
train: {validation: {images: east.tif}}
test: {images: east.tif}
)");
  EXPECT_TRUE(mentions(train({"data.yaml", "--output-dir", "first"}).err, {"no pixel that counts: 'alpine'"}));
  EXPECT_EQ(scored({"first", "data.yaml"}), (Words{"2 crop 128", "3 water 64"}));
  succeeds({"train", "first/config.yaml", "--output-dir", "again"});
  EXPECT_TRUE(model_of("again") == model_of("first"));
  const Outcome resumed = succeeds({"train", "--resume", "first", "--epochs", "3", "--allow-changes"});
  EXPECT_FALSE(mentions(resumed.err, {"other pixels or labels"}));
  EXPECT_EQ(metrics("first", "step").back(), 9);
}

TEST_F(Labels, InitKeepsTheValuesOfNamedClassesAndAddsNewOnes) {
  train({"--image", "west.tif", "--label", "fields.gpkg", "--label-field", "class", "-o", "first.delta"});
  write_vectors(folder / "more.shp", {{rectangle(0, 32, 8, 8), "bare"}, {rectangle(10, 32, 4, 8), "water"}});
  const Words data{"--image", "east.tif", "--label", "more.shp", "--label-field", "class"};
  Words words{"--init", "first.delta", "-o", "second.delta"};
  words.insert(words.end(), data.begin(), data.end());
  train(words);
  words = data;
  words.push_back("second.delta");
  EXPECT_EQ(scored(words), (Words{"2 crop 0", "3 water 32", "4 bare 64"}));
}

TEST_F(Labels, AreasSplitOneSceneAndGoOnlyWithTheirLabels) {
  write_vectors(folder / "left.gpkg", {{rectangle(0, 0, 32, 20)}});
  write_vectors(folder / "right.gpkg", {{rectangle(0, 20, 32, 12)}});
  folder.write("data.yaml", R"(
dataset: {images: west.tif, labels: {files: fields.gpkg, where: class = 'crop', aoi: left.gpkg}}
test: {images: west.tif, labels: {aoi: right.gpkg}}
)");
  EXPECT_FALSE(mentions(train({"data.yaml", "-o", "m.delta"}).err, {"flatter"}));
  EXPECT_EQ(scored({"m.delta", "data.yaml"}), (Words{"0 background 288", "1 fields 96"}));
  EXPECT_EQ(scored({"m.delta", "data.yaml", "--set", "test.labels=~"}), (Words{"0 background 480", "1 fields 160"}));
  write_vectors(folder / "own.gpkg", {{rectangle(0, 0, 1, 32), "crop"}});
  EXPECT_EQ(scored({"m.delta", "data.yaml", "--set", "test.labels=~", "--label", "own.gpkg"}),
            (Words{"0 background 992", "1 fields 32"}));
  EXPECT_TRUE(refuses({"train", "data.yaml", "--set", "train.validation.labels.aoi=right.gpkg"}, 1,
                      {"train.validation.images"}));
}

TEST_F(Labels, LabelNodataIsNoOutputAndLabelsUnderInvalidImageryChangeNothing) {
  RasterRecipe image = image_at(0, 0, 32, 32);
  image.value = [](int row, int column, int) { return row < 9 ? 0 : row + column; };
  image.nodata = 0;
  write_raster(folder / "image.tif", image);
  for (const std::string name : {"plain", "scrambled"}) {
    image.value = [&](int row, int column, int) { return row < 9 && name != "plain" ? row * column % 7 : column % 3; };
    write_raster(folder / (name + ".tif"), image);
    train({"--image", "image.tif", "--label", name + ".tif", "--output-dir", name});
  }
  EXPECT_TRUE(model_of("plain") == model_of("scrambled"));
  EXPECT_EQ(scored({"plain", "--image", "image.tif", "--label", "scrambled.tif"}),
            (Words{"1 class 1 253", "2 class 2 230"}));
  succeeds({"classify", "plain", "image.tif", "-o", "map.tif"});
  const std::vector<double> map = read_band(folder / "map.tif");
  for (size_t pixel = 0; pixel < map.size(); ++pixel) {
    ASSERT_TRUE(pixel < 9 * 32 ? map[pixel] == 255 : map[pixel] == 1 || map[pixel] == 2) << pixel;
  }
}

TEST_F(Labels, EveryPixelOfScenesOfAwkwardSizesIsScored) {
  write_vectors(folder / "all.gpkg", {{rectangle(0, 0, 600, 1)}});
  int rows = 0;
  int pixels = 0;
  for (const auto& [down, across] : {std::pair(600, 600), {257, 513}, {56, 67}, {1, 1}}) {
    write_raster(folder / fmt::format("scenes/{}.tif", down), image_at(0, 0, down, across));
    rows += down;
    pixels += down * across;
  }
  train({"--image", "scenes", "--label", "all.gpkg", "--set", "io.tile_size=128", "-o", "m.delta"});
  EXPECT_EQ(scored({"m.delta", "--image", "scenes", "--label", "all.gpkg"}),
            (Words{fmt::format("0 background {}", pixels - rows), fmt::format("1 all {}", rows)}));
}

// The configs are those that docs/labels.md prints, under a comment with the set's name.
class RealLabels : public Labels, public ::testing::WithParamInterface<std::pair<const char*, Words>> {};

TEST_P(RealLabels, TrainFromTheConfigInTheManual) {
  if (real_data().empty()) GTEST_SKIP() << "DELTA_TEST_DATA is not set";
  const auto& [name, expected] = GetParam();
  const std::string manual = contents_of(DELTA_LABELS_MANUAL);
  const size_t start = manual.find(fmt::format("# {}.yaml", name));
  folder.write("data.yaml", manual.substr(start, manual.find("```", start) - start));
  std::filesystem::create_directory_symlink(real_data() / name, folder / name);
  train({"data.yaml", "--set", "test=~", "-o", "m.delta"});
  EXPECT_EQ(scored({"m.delta", "data.yaml"}), expected);
}

// Counted in what gdal_rasterize burns, and in the masks as gdal_translate decodes them.
INSTANTIATE_TEST_SUITE_P(Sets, RealLabels,
                         ::testing::Values(std::pair("banepa", Words{"0 background 1960275", "1 buildings 1185453"}),
                                           std::pair("dubai",
                                                     Words{"1 building 2665445", "2 land 13825509", "3 road 1923665",
                                                           "4 vegetation 949154", "5 water 2580901"}),
                                           std::pair("chiapas", Words{"1 barren 109", "2 forest 383",
                                                                      "3 herbaceous 145", "4 urban 65", "5 water 16"})),
                         [](const auto& set) { return std::string(set.param.first); });

}  // namespace
}  // namespace delta::testing
