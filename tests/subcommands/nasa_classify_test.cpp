// What users of NASA DELTA expect of classify, validate and visualize, through the real program.
#include <cmath>

#include "config/json.h"
#include "config/yaml.h"
#include "formats/model_file.h"
#include "tests/subcommands/workspace.h"
#include "tests/support/occurrences.h"

namespace delta {
namespace {

namespace fs = std::filesystem;
using testing::contents_of;
using testing::mentions;
using testing::names_in;
using testing::read_band;
using testing::Words;
using Values = std::vector<double>;

constexpr const char* kShoreConfig = R"(
dataset:
  images: {type: tiff, files: [in/west/shore.tif], preprocess: [{scale: {factor: 100}}, {offset: {factor: -0.1}}]}
  labels: {files: [truth.tif], nodata_value: 9}
  classes: [{1: {name: Land, color: 0xc80000}}, {2: {name: Water, color: 0x0000c8}}]
)";

// The model's one output is its input, which preprocessing makes 0.1, 0.4, 0.7 and 0.9; the last pixel is nodata.
class NasaClassify : public testing::Workspace {
 protected:
  void SetUp() override {
    const auto row_of = [](Values values) { return [=](int, int column, int) { return values[column]; }; };
    testing::write_raster(folder / "in/west/shore.tif", {.rows = 1,
                                                         .columns = 5,
                                                         .value = row_of({20, 50, 80, 100, 255}),
                                                         .nodata = 255,
                                                         .transform = testing::kUtmGrid});
    testing::write_raster(
        folder / "truth.tif",
        {.rows = 1, .columns = 5, .value = row_of({1, 2, 2, 9, 1}), .palette = {0, 0x111111, 0x222222}});
    folder.write("shore.yaml", kShoreConfig);
    save("m.h5", 1, {1});
  }

  // As the importer of Keras's files leaves a model.
  void save(const char* name, int64_t width, std::vector<float> kernel) const {
    ml::Model model{
        .network = ml::read_layers(config::parse_yaml(
            "[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 1, use_bias: false, padding: same, kernel_size: [1, " +
            std::to_string(width) + "]}]")),
        .inputs = {.file_bands = 1, .bands = {{}}, .standardised = false},
        .classes = imagery::make_class_table({{.value = 0}, {.value = 1}}),
        .tile_size = {8, 8},
        .weights = {{"conv2d/kernel", {{1, width, 1, 1}, std::move(kernel)}}},
        .output = {ml::classes_task(), false, {{0}, {1}}},
        .is_foreign = true};
    ml::save_model(model, folder / name);
  }

  testing::Outcome classify(Words more) const {
    more.insert(more.begin(), {"classify", "--config", "shore.yaml", "m.h5"});
    return succeeds(more);
  }
};

TEST_F(NasaClassify, WritesItsNamesEncodingsAndResults) {
  classify({"--error", "--error-abs", "--confusion", "--outdir", "out", "--basedir", "in"});
  EXPECT_EQ(names_in(folder / "out/west"),
            (Words{"confusion_m_shore.pdf", "error_abs_m_shore.tiff", "error_m_shore.tiff", "m_shore.tiff"}));
  EXPECT_EQ(read_band(folder / "out/west/m_shore.tiff"), (Values{26, 102, 178, 229, 0}));
  EXPECT_EQ(read_band(folder / "out/west/error_m_shore.tiff"), (Values{140, 51, 89, 0, 0}));
  EXPECT_EQ(read_band(folder / "out/west/error_abs_m_shore.tiff"), (Values{26, 153, 77, 0, 0}));
  EXPECT_TRUE(contents_of(folder / "out/west/confusion_m_shore.pdf").starts_with("%PDF-"));
  EXPECT_EQ(contents_of(folder / "m_results.txt"),
            "Overall:\n"
            "Land                --- Precision:  50.00%    Recall: 100.00%        Frequency:  33.33%\n"
            "Water               --- Precision: 100.00%    Recall:  50.00%        Frequency:  66.67%\n"
            " 66.67% Accuracy\n\n");

  classify({"--noprob", "--outprefix", "p_"});
  EXPECT_EQ(read_band(folder / "p_shore.tiff", 1), (Values{180, 120, 60, 20, 0}));
  EXPECT_EQ(read_band(folder / "p_shore.tiff", 3), (Values{20, 80, 140, 180, 0}));
  classify({"--noprob", "--no-colormap", "--outprefix", "p_"});
  EXPECT_EQ(read_band(folder / "p_shore.tiff"), (Values{0, 0, 1, 1, -1}));
  classify({"--autoencoder", "--noprob", "--no-colormap"});
  EXPECT_NEAR(read_band(folder / "m_shore.tiff")[2], 0.7, 1e-6);
  classify({"-o", "map.tif"});
  EXPECT_EQ(read_band(folder / "map.tif"), (Values{1, 1, 2, 2, 255}));
}

TEST_F(NasaClassify, ScoresRegionsAndMetrics) {
  const auto columns = [](int first, int end) {
    const std::string west = std::to_string(500'000 + 10 * first);
    const std::string east = std::to_string(500'000 + 10 * end);
    return "\"POLYGON ((" + west + " 4000000, " + east + " 4000000, " + east + " 3999990, " + west + " 3999990, " +
           west + " 4000000))\"";
  };
  folder.write("shapes/shore.wkt.csv",
               columns(0, 1) + ",\"bay, cape\"\r\n" + columns(1, 2) + "\n" + columns(0, 2) + ",\"cape\"\n");
  const Words words = {"--set", "classify={regions: [bay, cape], wkt_dir: shapes, metrics: [mean_absolute_error]}"};
  classify(words);
  EXPECT_TRUE(mentions(contents_of(folder / "m_results.txt"),
                       {"polygon on line 2:", "  0.00% Accuracy\nmean_absolute_error : 0.6000\n\nRegion bay:",
                        "100.00% Accuracy\nmean_absolute_error : 0.1000\n\nRegion cape:",
                        " 50.00% Accuracy\nmean_absolute_error : 0.3500\n\nOverall:"}));
  const std::string results = contents_of(folder / "m_results.txt");
  folder.write("shapes/shore.wkt.csv",
               columns(0, 1) + ";\"bay, cape\"\r" + columns(1, 2) + ";\r" + columns(0, 2) + "\tcape");
  classify(words);
  EXPECT_EQ(contents_of(folder / "m_results.txt"), results);
  folder.write("shapes/shore.wkt.csv", "Shores (2024)\ngeometry,name\n" + columns(0, 1) + ",Bay.,CAPE\n" +
                                           columns(1, 2) + "\n,,\n" + columns(0, 2) + ",Cape");
  classify(words);
  EXPECT_TRUE(contents_of(folder / "m_results.txt").ends_with(results.substr(results.find("Region bay"))));
  const auto unquoted = [&](int first, int end) {
    std::string polygon = columns(first, end);
    std::erase(polygon, '"');
    return polygon;
  };
  folder.write("shapes/shore.wkt.csv",
               "bay, cape;" + unquoted(0, 1) + "\n" + unquoted(1, 2) + "\t\ncape," + columns(0, 2));
  classify(words);
  EXPECT_EQ(contents_of(folder / "m_results.txt"), results);
  folder.write("shapes/shore.wkt.csv", "WKT,name\n");
  const testing::Outcome without_polygons = classify({words[0], words[1], "--json"});
  EXPECT_EQ(testing::occurrences(without_polygons.err, "shore.wkt.csv' has no polygons"), 1);
  config::Value report = config::parse_json(without_polygons.out);
  EXPECT_EQ(report["files"], config::Value::list({"m_results.txt"}));
  EXPECT_GT(report["scores"]["pixels"].integer(), 0);
  folder.write("shapes/shore.wkt.csv", columns(0, 1) + " bay\n");
  EXPECT_TRUE(
      refuses({"classify", "shore.yaml", "m.h5", "--outdir", "new", words[0], words[1]}, 1, {"shore.wkt.csv:1"}));
  folder.write("shapes/shore.wkt.csv", columns(0, 1) + "\nPOLYGON ((0 0, 1 1\n");
  EXPECT_TRUE(
      refuses({"classify", "shore.yaml", "m.h5", "--outdir", "new", words[0], words[1]}, 1, {"shore.wkt.csv:2"}));
}

TEST_F(NasaClassify, AForeignModelGetsTheDefaultScaleOfItsImageTypeAndIsFedItsNodataValue) {
  save("next.h5", 3, {0, 0, 1});
  const testing::Outcome outcome = succeeds({"classify", "next.h5", "in/west/shore.tif", "--image-type", "tiff", "-o",
                                             "map.tif", "--probabilities", "p.tif"});
  EXPECT_TRUE(mentions(outcome.err, {"divided by 1024"}));
  EXPECT_EQ(read_band(folder / "p.tif")[0], 50.0 / 1024);
  EXPECT_EQ(read_band(folder / "p.tif")[3], 255.0 / 1024);
}

TEST_F(NasaClassify, TakesWhatItsScriptsPass) {
  succeeds({"export", "m.h5", "own.delta", "shore.yaml"});
  EXPECT_TRUE(mentions(classify({"--image", "in/west/shore.tif"}).err, {"labels are not scored"}));
  fs::rename(folder / "own.delta", folder / "own.savedmodel");
  succeeds(
      {"classify", "shore.yaml", "own.savedmodel", "--image-dir", "in/west", "--set", "dataset.images.preprocess={}"});
  EXPECT_EQ(read_band(folder / "own_shore.tiff"), (Values{26, 102, 178, 229, 0}));
  EXPECT_FALSE(fs::exists(folder / "own_results.txt"));
}

TEST_F(NasaClassify, RefusesWhatCannotBeDone) {
  const auto with = [](Words more) {
    more.insert(more.begin(), {"classify", "shore.yaml", "m.h5"});
    return more;
  };
  EXPECT_TRUE(refuses(with({"--noprob", "-o", "map.tif"}), 2, {"--noprob", "--outdir"}));
  EXPECT_TRUE(refuses(with({"--set", "dataset.images.bands=nir"}), 1, {"nir is missing"}));
  EXPECT_TRUE(refuses(with({"--validation"}), 1, {"train.validation.images"}));
  EXPECT_TRUE(refuses(with({"--set", "dataset.classes=3"}), 1, {"3 classes"}));
  EXPECT_TRUE(refuses(with({"--set", "dataset.images.preprocess=standardize"}), 1, {"statistics"}));
  EXPECT_TRUE(refuses({"classify", "m.h5", "in/west/shore.tif", "--image-type", "npy"}, 1, {"no default factor"}));
  fs::copy_file(folder / "truth.tif", folder / "shore.tiff");
  EXPECT_TRUE(refuses(with({"--label", "shore.tiff", "--outprefix", "./"}), 1, {"is an input"}));
}

TEST_F(NasaClassify, ValidateTakesTheSharedFlagsAndSaysWhatHasNoEffect) {
  const testing::Outcome outcome = succeeds(
      {"validate", "shore.yaml", "--gpus", "2", "--epochs", "3", "--disable-mixed-precision", "--enable-mlflow",
       "--set", "general.extensions=[delta.extensions, mine]", "--set", "io.cache.limit=4"});
  EXPECT_TRUE(mentions(outcome.out, {"80.00% valid", "60.00% labelled", "66.67%", "62.5"}));
  EXPECT_TRUE(outcome.out.ends_with("Validation successful.\n"));
  EXPECT_TRUE(mentions(outcome.err, {"names mine,", "io.cache.limit", "--epochs has no effect"}));
  EXPECT_EQ(succeeds({"validate", "shore.yaml", "--set", "mlflow.uri=x", "--disable-mlflow"}).err, "");
  EXPECT_TRUE(refuses({"validate"}, 1, {"No images specified."}));
}

TEST_F(NasaClassify, VisualizeShowsAnAutoencodersBatchWithoutLabels) {
  const testing::Outcome outcome = succeeds({"visualize", "--autoencoder", "--image", "in", "--assemble", "--json",
                                             "-o", "sheet.png", "--batch-size", "1", "--set", "io.tile_size=16"});
  EXPECT_TRUE(config::parse_json(outcome.out).find("labels_shape")->is_null());
  EXPECT_FALSE(read_band(folder / "sheet.png").empty());
}

class NasaClassifySamples : public testing::Workspace {
 protected:
  void SetUp() override {
    if (testing::real_data().empty()) GTEST_SKIP() << "set DELTA_TEST_DATA to run the tests on NASA DELTA's models";
  }

  void classify(const char* model, Words more) const {
    more.insert(more.begin(), {"classify", "--config", samples / "dataset.yaml", "--config", samples / "whole.yaml",
                               samples / model});
    succeeds(more);
  }

  static Values all_bands(const fs::path& path) {
    Values values;
    for (int band = 1; band <= GDALGetRasterCount(imagery::open_raster(path).get()); ++band) {
      for (const double value : read_band(path, band)) values.push_back(value);
    }
    return values;
  }

  // The tolerance is `counts` plus `share` of the range.
  void expect_raster(const fs::path& ours, const fs::path& theirs, double counts, double share) const {
    const Values got = all_bands(folder / ours);
    const Values expected = all_bands(samples / theirs);
    ASSERT_EQ(got.size(), expected.size()) << theirs;
    double lowest = INFINITY, highest = -INFINITY, error = 0;
    for (size_t index = 0; index < got.size(); ++index) {
      ASSERT_EQ(std::isnan(got[index]), std::isnan(expected[index])) << theirs << " at " << index;
      lowest = std::fmin(lowest, expected[index]);
      highest = std::fmax(highest, expected[index]);
      error = std::fmax(error, std::abs(got[index] - expected[index]));
    }
    EXPECT_LE(error, counts + share * (highest - lowest)) << theirs;
  }

  const fs::path samples = testing::real_data().parent_path() / "nasa-delta/samples";
};

TEST_F(NasaClassifySamples, EachModelGivesItsRaster) {
  for (const char* model :
       {"autoencoder.h5", "chunk.h5", "efficientnet.h5", "fcn.h5", "fcn_saved.savedmodel", "pretrained.h5"}) {
    const fs::path name = fs::path(model).stem() += ".tiff";
    classify(model, {"--set", "dataset.images.nodata_value=none", "--probabilities", name});
    expect_raster(name, "expected" / name, 0, 1e-4);
  }
  EXPECT_TRUE(fs::exists(folder / "fcn_saved_scene.tiff"));
}

TEST_F(NasaClassifySamples, ClassifyWritesWhatNasaDeltaWrote) {
  classify("fcn.h5", {});
  expect_raster("fcn_scene.tiff", "classified/prob/fcn_scene.tiff", 1, 0);
  EXPECT_EQ(contents_of(folder / "fcn_results.txt"), contents_of(samples / "classified/prob/fcn_results.txt"));
  classify("fcn.h5", {"--noprob"});
  expect_raster("fcn_scene.tiff", "classified/noprob/fcn_scene.tiff", 1, 0);
  classify("autoencoder.h5", {"--autoencoder", "--noprob"});
  expect_raster("autoencoder_scene.tiff", "classified/autoencoder/autoencoder_scene.tiff", 1, 0);
}

}  // namespace
}  // namespace delta
