// What the plan does with configs that name only the data.
#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "config/json.h"
#include "delta/tensor/random.h"
#include "nasa/load_model.h"
#include "tests/subcommands/mapping_workspace.h"

namespace delta::testing {
namespace {

class Planning : public Workspace {
 protected:
  void SetUp() override { folder.write("data.yaml", "dataset: {images: image.tif, labels: labels.tif}"); }

  // A checkerboard of fields, which the image shows through noise.
  void write_fields(int side, GDALDataType type = GDT_Byte, std::function<double(int, double, int)> value = {},
                    Words names = {}) {
    const auto label = [=](int row, int column, int) { return (row / side + column / side) % 2; };
    if (!value) value = [](int label, double noise, int) { return 100 + 10 * label + 20 * noise; };
    RasterRecipe image{.rows = 256,
                       .columns = 256,
                       .bands = 2,
                       .type = type,
                       .band_names = names,
                       .transform = kUtmGrid,
                       .crs = "EPSG:32633"};
    image.value = [&](int row, int column, int band) {
      return value(label(row, column, 0), RandomStream(band, row, column, "noise").normal(), band);
    };
    write_raster(folder / "image.tif", image);
    write_raster(folder / "labels.tif",
                 {.rows = 256, .columns = 256, .value = label, .transform = kUtmGrid, .crs = "EPSG:32633"});
  }

  Outcome train(const std::string& run, const Words& more = {}) const {
    return succeeds(
        Words{"train", "data.yaml", "--output-dir", run, "--epochs", "1", "--steps", "10", "--batch-size", "2"} + more);
  }
  ml::Model model(const std::string& run) const { return ml::load_model(folder / run); }
};

TEST_F(Planning, TheNetworkSuitsTheSizeOfTheObjects) {
  write_fields(4);
  EXPECT_TRUE(mentions(train("small").err, {"about 4 pixels", "stride: 1, depth: 2", "32x32"}));
  EXPECT_TRUE(mentions(contents_of(folder / "small/config.yaml"), {"weight_decay: 0.5"}));
  write_fields(8);
  EXPECT_TRUE(mentions(train("medium").err, {"about 8 pixels", "stride: 2, depth: 2"}));
  write_fields(32);
  EXPECT_TRUE(mentions(train("large").err, {"about 32 pixels", "stride: 4, depth: 3", "128x128"}));
  train("copied", {"--set", "train.network.params={stride: 4, depth: 3, width: 32, max_width: 128}"});
  EXPECT_TRUE(model_of("copied") == model_of("large"));
  EXPECT_TRUE(mentions(train("tiled", {"--set", "io.tile_size=48"}).err, {"stride: 4, depth: 2"}));
}

TEST_F(Planning, SkewAndOutliersAreTamedByBandAndTheSavedConfigRepeatsThat) {
  const auto value = [](int label, double noise, int band) {
    if (band == 0) return noise < -1.3 ? 0 : 0.02 * std::exp(label + 1.2 * noise);
    return noise > 3.7 ? 1e12 : 500 + 50 * noise;
  };
  write_fields(8, GDT_Float32, value, {"Sigma0_VV", "dem"});
  const std::string plan = train("first").err;
  EXPECT_TRUE(mentions(plan, {"cube root of band 1, each band clipped, standardised"}));
  EXPECT_EQ(plan.find("quarter turns"), std::string::npos);
  const ml::InputDescription inputs = model("first").inputs;
  std::vector<float> values = {0.027F, 550, 0.216F, 1e12F};
  preprocess(inputs, values, std::vector<uint8_t>{1, 1});
  EXPECT_NEAR((values[2] - values[0]) * inputs.bands[0].deviation_after_steps, 0.6 - 0.3, 1e-4);
  EXPECT_NEAR(values[1], 1, 0.05);
  EXPECT_NEAR(values[3], 5 * 2.33, 0.5);
  EXPECT_EQ(succeeds({"classify", "first", "image.tif", "-o", "m.tif"}).err.find("far from"), std::string::npos);
  succeeds({"train", "first/config.yaml", "--output-dir", "again"});
  EXPECT_TRUE(model_of("again") == model_of("first"));
  train("further", {"--init", "first"});
  succeeds({"train", "further/config.yaml", "--output-dir", "further_again"});
  EXPECT_EQ(model("further_again").inputs, inputs);
  EXPECT_TRUE(
      refuses({"train", "data.yaml", "--set", "dataset.images.preprocess=[cbrt: {by_band: [true, false, true]}]"}, 1,
              {"'cbrt' is written for 3 bands, but there are 2"}));
}

TEST_F(Planning, OrdinaryBandsAreOnlyStandardised) {
  write_fields(8, GDT_Float32);
  train("run");
  EXPECT_TRUE(model("run").inputs.steps.empty());
}

TEST_F(Planning, GroundIsHeldOutAndListedInTheRun) {
  write_fields(8);
  train("run", {"--set", "train.validation.share=0.06", "--set", "train.validation.gap=0"});
  const imagery::GdalDataset table(
      GDALOpenEx((folder / "run/split.csv").c_str(), GDAL_OF_VECTOR, nullptr, nullptr, nullptr));
  OGRFeatureH block = OGR_L_GetNextFeature(GDALDatasetGetLayer(table.get(), 0));
  ASSERT_NE(block, nullptr);
  EXPECT_EQ(OGR_F_GetFieldAsInteger(block, OGR_F_GetFieldIndex(block, "validation_pixels")), 64 * 64);
  OGREnvelope outline;
  OGR_G_GetEnvelope(OGR_F_GetGeometryRef(block), &outline);
  // The zone's middle is at 15 degrees east, where a degree is 90 km.
  EXPECT_NEAR(outline.MinX, 15 + OGR_F_GetFieldAsInteger(block, OGR_F_GetFieldIndex(block, "column")) * 10 / 90e3,
              1e-4);
  OGR_F_Destroy(block);
}

TEST_F(Planning, TheGapLeavesGroundToScoreHoweverManyDatesShowIt) {
  write_fields(8);
  std::filesystem::create_directory(folder / "images");
  std::filesystem::create_directory(folder / "labels");
  for (const std::string date : {"a", "b", "c", "d", "e", "f", "g", "h"}) {
    std::filesystem::copy_file(folder / "image.tif", folder / "images" / (date + ".tif"));
    std::filesystem::copy_file(folder / "labels.tif", folder / "labels" / (date + ".tif"));
  }
  EXPECT_TRUE(mentions(train("run", {"--image", "images", "--label", "labels"}).err, {"a gap of 8 pixels"}));
}

TEST_F(Planning, CalibrationChangesTheConfidenceAndNotTheMap) {
  write_fields(8);
  const std::string log = train("fitted").err;
  train("raw", {"--set", "train.calibrate=false"});
  for (const std::string run : {"fitted", "raw"})
    succeeds({"classify", run, "image.tif", "-o", run + ".tif", "--probabilities", run + "_p.tif"});
  EXPECT_EQ(read_band(folder / "fitted.tif"), read_band(folder / "raw.tif"));
  const double temperature = std::stod(log.substr(log.find("temperature") + 12));
  ASSERT_NE(temperature, 1);
  const auto logit = [&](const char* name) {
    const double p = read_band(folder / name)[1000];
    return std::log(p / (1 - p));
  };
  EXPECT_NEAR(logit("fitted_p.tif") * temperature, logit("raw_p.tif"), 1e-4);
  EXPECT_TRUE(refuses({"train", "data.yaml", "--quiet", "--set", "train.calibrate=true", "--set",
                       "train.validation.from_training=false"},
                      1, {"needs validation data"}));
}

TEST_F(Planning, TheAverageOfTheWeightsIsKeptAndSurvivesAStop) {
  write_fields(8);
  const Words length = {"train",        "data.yaml",
                        "--batch-size", "2",
                        "--steps",      "8",
                        "--epochs",     "3",
                        "--set",        "train={calibrate: false, checkpoint: {every_steps: 8, keep: 9}}",
                        "--output-dir"};
  succeeds(length + Words{"run"});
  const auto bias = [&](const std::string& path) { return model(path).weights.at("head/bias").values[0]; };
  const auto after = [&](int step) { return bias(fmt::format("run/checkpoints/step-{:08}.delta", step)); };
  EXPECT_NEAR(bias("run"), std::lerp(std::lerp(after(8), after(16), 20.0 / 21), after(24), 20.0 / 22), 1e-7);
  EXPECT_NE(bias("run"), after(24));
  const std::string whole = model_of("run");
  for (const char* name : {"model.delta", "checkpoints/step-00000024.delta", "checkpoints/best.delta"})
    std::filesystem::remove(folder / "run" / name);
  EXPECT_TRUE(mentions(succeeds(length + Words{"run", "--resume"}).err, {"Resuming after step 16"}));
  EXPECT_TRUE(model_of("run") == whole);
}

TEST_F(Planning, FoldsAreRunsThatResumeAndWhoseModelsAreAveraged) {
  write_fields(8);
  const std::string summary = train("cv", {"--folds", "2"}).out;
  EXPECT_TRUE(mentions(summary, {"deviation", "All folds together", "cv/fold-2/model.delta"}));
  EXPECT_NE(contents_of(folder / "cv/fold-1/split.csv"), contents_of(folder / "cv/fold-2/split.csv"));
  train("second", {"--folds", "2", "--fold", "2"});
  EXPECT_TRUE(model_of("second") == model_of("cv/fold-2"));
  succeeds({"train", "cv/fold-2/config.yaml", "--output-dir", "again"});
  EXPECT_TRUE(model_of("again") == model_of("second"));
  std::filesystem::remove_all(folder / "cv/fold-2");
  EXPECT_EQ(train("cv", {"--folds", "2", "--resume"}).out, summary);

  const auto probability = [&](const Words& more) {
    succeeds(Words{"classify", "cv/fold-1", "image.tif", "-o", "m.tif", "--probabilities", "p.tif", "--skip-existing"} +
             more);
    return read_band(folder / "p.tif")[777];
  };
  const double first = probability({});
  const double of_two = probability({"--with", "second"});
  ASSERT_NE(of_two, first);
  EXPECT_NEAR(probability({"--with", "second", "--with", "again"}), (first + 2 * (2 * of_two - first)) / 3, 1e-5);
  EXPECT_NE(probability({}), probability({"--tta"}));
  probability({"--tta", "--with", "second"});
  const std::vector<double> labels = read_band(folder / "labels.tif");
  const double right = std::transform_reduce(labels.begin(), labels.end(), read_band(folder / "m.tif").begin(), 0.0,
                                             std::plus(), std::equal_to());
  const Outcome tested = succeeds(
      {"test", "cv/fold-1", "--image", "image.tif", "--label", "labels.tif", "--tta", "--with", "second", "--json"});
  EXPECT_NEAR(config::parse_json(tested.out)["accuracy"].number(), right / (256 * 256), 1e-4);

  EXPECT_TRUE(
      refuses({"train", "data.yaml", "--folds", "2", "--resume", "cv/fold-2", "--epochs", "1"}, 1, {"is one run"}));
  EXPECT_TRUE(refuses({"train", "data.yaml", "--folds", "2", "--fold", "3"}, 1, {"no fold 3 among 2"}));
  EXPECT_TRUE(refuses({"train", "data.yaml", "--folds", "50", "--epochs", "1"}, 1, {"too little labelled ground"}));
}

TEST_F(Planning, AFoldThatWouldBeEmptyIsRefusedBeforeAnyIsTrained) {
  for (const char* name : {"two/a.tif", "two/b.tif"}) write_raster(folder / name, {.rows = 16, .columns = 16});
  write_raster(folder / "marks/a.tif", {.rows = 16, .columns = 16, .value = [](int, int, int) { return 1; }});
  write_raster(folder / "marks/b.tif",
               {.rows = 16, .columns = 16, .value = [](int row, int, int) { return 1 + row % 2; }});
  for (const char* seed : {"0", "1", "2", "3"}) {
    EXPECT_TRUE(refuses({"train", "--image", "two", "--label", "marks", "--folds", "3", "--seed", seed, "--epochs", "1",
                         "--steps", "1"},
                        1, {"would be empty"}));
  }
}

TEST_F(Planning, ALabelledRunTakesOverAllOfAPretrainedUNetButItsHead) {
  write_fields(8);
  EXPECT_TRUE(mentions(train("pretrained", {"--autoencoder"}).err, {"unet", "50% of them hidden"}));
  succeeds({"train", "data.yaml", "--init", "pretrained", "--steps", "0", "--output-dir", "labelled"});
  const ml::Weights before = model("pretrained").weights;
  const ml::Weights after = model("labelled").weights;
  ASSERT_EQ(before.size(), after.size());
  // With two bands and two classes, the old head would have fitted.
  for (const auto& [name, weight] : after) EXPECT_EQ(weight == before.at(name), !name.starts_with("head/")) << name;
}

}  // namespace
}  // namespace delta::testing
