// delta train and the command line, through the real program.
#include "config/json.h"
#include "config/yaml.h"
#include "nasa/load_model.h"
#include "tests/subcommands/workspace.h"

namespace delta {
namespace {

using testing::contents_of;
using testing::mentions;
using testing::Outcome;
using testing::Words;

using Train = testing::Workspace;

TEST_F(Train, LearnsATextureAndKeepsTheBestWeights) {
  const Outcome outcome =
      succeeds(small_run({"--steps", "50", "--epochs", "6", "--output-dir", "run", "-o", "m.delta"}));
  EXPECT_TRUE(mentions(outcome.err, {"Plan:", "[io.tile_size, train.batch_size]", "6 epochs of 50 steps"}));
  EXPECT_TRUE(mentions(outcome.out, {"Test scores", "Model: m.delta"}));
  EXPECT_TRUE(contents_of(folder / "run/metrics.csv")
                  .starts_with("epoch,step,learning_rate,loss,val_accuracy,val_mean_iou,val_loss\n1,50,"));
  EXPECT_EQ(contents_of(folder / "m.delta"), model_of("run"));
  EXPECT_EQ(metrics("run", "step"), (std::vector<double>{50, 100, 150, 200, 250, 300}));

  config::Value scores = config::parse_json(succeeds({"test", "m.delta", "data.yaml", "--json"}).out);
  EXPECT_GT(scores["accuracy"].number(), 0.9);
  EXPECT_NEAR(scores["mean_iou"].number(), std::ranges::max(metrics("run", "val_mean_iou")), 1e-6);
}

TEST_F(Train, PlacesSamplesOnARareClassButScoresAllGroundOnce) {
  const auto is_pond = [](int row, int column) { return row / 8 == 5 && column / 8 == 17; };
  testing::write_raster(folder / "rare/image.tif",
                        {.rows = 180, .columns = 180, .value = [&](int row, int column, int) {
                           return (is_pond(row, column) ? 40 : 150) + (row + column) % 20;
                         }});
  testing::write_raster(
      folder / "rare/label.tif",
      {.rows = 180, .columns = 180, .value = [&](int row, int column, int) { return is_pond(row, column) ? 2 : 1; }});
  folder.write("rare.yaml", R"(
dataset: {images: rare/image.tif, labels: rare/label.tif, classes: [{1: {name: land}}, {2: {name: pond}}]}
train: {validation: {images: rare/image.tif, labels: rare/label.tif}}
)");
  const Outcome outcome =
      succeeds({"train", "rare.yaml", "small.yaml", "--steps", "100", "--epochs", "3", "--output-dir", "run"});
  EXPECT_TRUE(mentions(outcome.err, {"25% of the samples are placed on pond", "[train.rare_share]"}));
  config::Value scores = config::parse_json(
      succeeds({"test", "run", "--image", "rare/image.tif", "--label", "rare/label.tif", "--json"}).out);
  EXPECT_GT(scores["mean_iou"].number(), 0.9);
  EXPECT_NEAR(scores["mean_iou"].number(), std::ranges::max(metrics("run", "val_mean_iou")), 1e-6);
  succeeds({"train", "run/config.yaml", "--output-dir", "again"});
  EXPECT_EQ(model_of("again"), model_of("run"));

  const Outcome common = succeeds(small_run({"--steps", "1", "--epochs", "1", "--set", "train.rare_share=0.5"}));
  EXPECT_TRUE(mentions(common.err, {"train.rare_share has no effect", "no class is rare"}));
}

TEST_F(Train, LearnsRealImageryFromItsFoldersAlone) {
  if (testing::real_data().empty()) GTEST_SKIP() << "set DELTA_TEST_DATA to run the tests on real data";
  std::filesystem::create_directory_symlink(testing::real_data() / "amazon", folder / "amazon");
  folder.write("amazon.yaml", R"(
dataset: {images: amazon/training/images, labels: {files: amazon/training/masks, size_mismatch: crop}}
test: {images: amazon/validation/images, labels: amazon/validation/masks}
)");
  succeeds(
      {"train", "amazon.yaml", "--set", "train.total_steps=60", "--set", "io.tile_size=64", "--output-dir", "run"});
  // Half of the pixels are forest, so a constant guess scores about 0.5.
  EXPECT_GT(config::parse_json(succeeds({"test", "run", "amazon.yaml", "--json"}).out)["accuracy"].number(), 0.8);
}

TEST_F(Train, GivesTheSameBytesForAnyThreadsButNotForAnySeed) {
  for (const char* threads : {"1", "2", "5"})
    succeeds(small_run({"--epochs", "2", "--threads", threads, "--output-dir", threads}));
  succeeds(small_run({"--epochs", "2", "--seed", "1", "--output-dir", "seeded"}));
  EXPECT_TRUE(model_of("1") == model_of("2"));
  EXPECT_TRUE(model_of("1") == model_of("5"));
  EXPECT_FALSE(model_of("1") == model_of("seeded"));
}

TEST_F(Train, NeedsNoConfigAndFitsItsTilesToTheScenes) {
  const Outcome outcome = succeeds({"train", "--image", "images/b.tif", "--label", "labels/b.tif", "--epochs", "2",
                                    "--set", "train.network.params.width=2"});
  EXPECT_TRUE(mentions(outcome.err, {"unet", "validation   none"}));
  const std::string run = "runs/" + testing::names_in(folder / "runs").at(0);
  const ml::Model model = ml::load_model(folder / run);
  EXPECT_EQ(model.tile_size, (Extent{16, 32}));
  EXPECT_EQ(model.classes.at(1).value, 80);
  succeeds({"train", run + "/config.yaml", "--output-dir", "again"});
  EXPECT_TRUE(model_of(run) == model_of("again"));
}

TEST_F(Train, GivesTheUsersOwnUnpaddedNetworkNasaDeltasDefaults) {
  folder.write("own.yaml", "layers: [Input: {shape: [~, ~, 2]}, Conv2D: {filters: 2, kernel_size: 5}]");
  const Outcome outcome = succeeds({"train", "data.yaml", "--set", "train.network=own.yaml", "--output-dir", "run"});
  EXPECT_TRUE(mentions(outcome.err, {"NASA DELTA's defaults", "taken as logits", "divided by 1024", "Adam at 0.001",
                                     "52x45 with outputs of 48x41", "5 epochs"}));
}

TEST_F(Train, SavesTheModelSoFarWhenInterrupted) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const std::string run = std::to_string(signal);
    testing::RunningProgram program(folder.path(),
                                    small_run({"--epochs", "1000000", "-v", "--output-dir", run, "-o", "m.delta"}));
    ASSERT_TRUE(program.wait_for("validation loss"));
    program.send(signal);
    const Outcome outcome = program.finish();
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_TRUE(mentions(outcome.err, {"Training cancelled."}));
    config::Value scores = config::parse_json(succeeds({"test", run, "data.yaml", "--json"}).out);
    EXPECT_NEAR(scores["mean_iou"].number(), std::ranges::max(metrics(run, "val_mean_iou")), 1e-6);
    EXPECT_FALSE(std::filesystem::exists(folder / "m.delta"));
  }
}

TEST_F(Train, StopsWithoutAModelWhenItDiverges) {
  const Outcome outcome = testing::run_delta(
      folder.path(), small_run({"--set", "train.optimizer={SGD: {learning_rate: 1e38}}", "--output-dir", "run"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"diverged", "first appears in", "learning_rate"}));
  EXPECT_FALSE(std::filesystem::exists(folder / "run/model.delta"));
}

TEST_F(Train, RefusesBadDataBeforeTraining) {
  folder.write("broken.tif", "not a raster");
  testing::write_raster(folder / "one_band.tif",
                        {.rows = 47, .columns = 29, .value = [](int row, int, int) { return row; }});
  EXPECT_TRUE(refuses({"train"}, 1, {"No images specified."}));
  EXPECT_TRUE(refuses({"train", "absent.yaml"}, 1, {"absent.yaml' does not exist"}));
  EXPECT_TRUE(refuses_setting("dataset.images=absent.tif", {"absent.tif"}));
  EXPECT_TRUE(refuses_setting("test.images=broken.tif", {"broken.tif"}));
  EXPECT_TRUE(refuses_setting("test.labels=labels/a.tif", {"a.tif", "size_mismatch"}));
  EXPECT_TRUE(refuses_setting("dataset.classes=[10, 20]", {"80", "a.tif"}));
  EXPECT_TRUE(refuses_setting("test.images=one_band.tif", {"one_band.tif", "1 band"}));
}

TEST_F(Train, SaysWhatIsOddAboutItsData) {
  const auto write_image = [&](const char* name, GDALDataType type, const Words& band_names) {
    testing::write_raster(folder / name, {.rows = 47,
                                          .columns = 29,
                                          .bands = 2,
                                          .type = type,
                                          .value = [](int row, int, int) { return 1 + row; },
                                          .band_names = band_names});
  };
  std::filesystem::copy_file(folder / "other/label.tif", folder / "labels/mask_1.tif");
  std::filesystem::copy_file(folder / "other/label.tif", folder / "labels/mask_2.tif");
  const Words run = {
      "train",         "small.yaml", "--image", "odd",   "--label",
      "labels/mask_*", "--epochs",   "1",       "--set", "test={images: odd/tile_1.tif, labels: labels/mask_1.tif}"};
  write_image("odd/tile_1.tif", GDT_Byte, {"red", "green"});
  write_image("odd/tile_2.tif", GDT_UInt16, {"nir", "red"});
  EXPECT_TRUE(refuses(run, 1, {"green is missing from", "tile_2.tif"}));
  write_image("odd/tile_2.tif", GDT_UInt16, {"green", "red"});
  Words on_all = run;
  on_all.insert(on_all.end(), {"--set", "train.validation.from_training=false"});
  EXPECT_TRUE(mentions(succeeds(on_all).err, {"'tile_1.tif' with 'mask_1.tif'", "both training and test",
                                              "100% of the pixels are labelled"}));
}

TEST_F(Train, RefusesLabelsInAnotherCrsThatHasNoCode) {
  const auto place = [&](const char* name, const char* crs) {
    testing::write_raster(
        folder / name,
        {.value = [](int row, int, int) { return row % 2; }, .transform = testing::kUtmGrid, .crs = crs});
  };
  const Words run = {"train", "small.yaml", "--image", "i.tif", "--label", "l.tif", "--epochs", "1"};
  place("i.tif", "EPSG:32633");
  place("l.tif", "+proj=tmerc +lon_0=-100 +k=0.9996 +x_0=500000 +datum=WGS84");
  EXPECT_TRUE(refuses(run, 1, {"a CRS without a code"}));
  place("l.tif", "+proj=tmerc +lon_0=15 +k=0.9996 +x_0=500000.01 +datum=WGS84");
  succeeds(run);
}

TEST_F(Train, RefusesAPlanThatCannotWork) {
  EXPECT_TRUE(refuses_setting("io.tile_size=15", {"small.yaml:15", "(Concatenate)", "15x15", "14x14", "such as 16"}));
  EXPECT_TRUE(refuses_setting("train.network.layers=[Input: {shape: [~, ~, 2]}, Conv2D: {filters: 3, kernel_size: 1}]",
                              {"3 values", "2 classes"}));
  EXPECT_TRUE(refuses_setting("train.tile_overlap=16", {"train.tile_overlap"}));
  EXPECT_TRUE(refuses(
      small_run({"--set", "train.validation=~", "--set", "train={keep: best, validation: {from_training: false}}"}), 1,
      {"no validation data"}));
  EXPECT_TRUE(refuses(small_run({"--batch-size", "1000000", "--set", "io.tile_size=512"}), 1,
                      {"memory", "the largest batch that fits is"}));
}

TEST_F(Train, RefusesOccupiedOutputs) {
  folder.write("m.delta", "precious");
  EXPECT_TRUE(refuses(small_run({"-o", "m.delta"}), 1, {"m.delta", "--overwrite"}));
  EXPECT_TRUE(refuses(small_run({"--output-dir", "images", "--overwrite"}), 1, {"'images' is occupied"}));
  EXPECT_TRUE(refuses(small_run({"--output-dir", "run", "-o", "run/metrics.csv"}), 1, {"the run itself needs"}));
  EXPECT_TRUE(refuses(small_run({"-o", "labels/a.tif", "--overwrite"}), 2, {"the name of data"}));
  EXPECT_EQ(contents_of(folder / "m.delta"), "precious");
  EXPECT_EQ(succeeds(small_run({"-o", "m.delta", "--overwrite", "--epochs", "1", "--quiet"})).err.find("Plan"),
            std::string::npos);
  EXPECT_EQ(ml::load_model(folder / "m.delta").classes.size(), 2u);
}

TEST_F(Train, WrongUsageHasStatusTwoAndAHint) {
  EXPECT_TRUE(refuses({}, 2, {"delta --help"}));
  EXPECT_TRUE(refuses({"trian"}, 2, {"did you mean 'train'"}));
  EXPECT_TRUE(refuses({"train", "--epoch", "3"}, 2, {"did you mean '--epochs'"}));
  EXPECT_TRUE(refuses({"train", "--epochs", "many"}, 2, {"--epochs", "whole number", "'many'"}));
  EXPECT_TRUE(refuses({"train", "--epochs"}, 2, {"--epochs needs a value"}));
  EXPECT_TRUE(refuses({"train", "-o", "--quiet"}, 2, {"--output needs a value"}));
  EXPECT_TRUE(refuses({"train", "--set", "seed"}, 2, {"key=value"}));
  EXPECT_TRUE(refuses({"train", "data.yam"}, 2, {"did not expect 'data.yam'"}));
  EXPECT_TRUE(refuses({"benchmark", "unet"}, 2, {"--job"}));
  EXPECT_TRUE(mentions(succeeds({"train", "--help"}).out, {"--time-limit", "--threads"}));
  EXPECT_TRUE(succeeds({"--version"}).out.starts_with("delta "));
}

TEST_F(Train, BenchmarkReportsBothJobs) {
  folder.write("tiny.yaml",
               "layers: [Input: {shape: [~, ~, num_bands]}, Conv2D: {filters: num_classes, kernel_size: 1}]");
  for (const char* job : {"train", "infer"}) {
    config::Value report = config::parse_json(
        succeeds({"benchmark", "tiny.yaml", "--job", job, "--bands", "1", "--classes", "2", "--runs", "1", "--json"})
            .out);
    EXPECT_GT(report["megapixels_per_second"].number(), 0);
    EXPECT_GT(report["peak_rss_mb"].number(), 0);
  }
}

TEST_F(Train, ABenchmarkTakesOtherSizes) {
  const Words words = {"benchmark", "unet", "--job", "train", "--runs", "1", "--batch-size", "3", "--tile-size", "21"};
  EXPECT_TRUE(mentions(succeeds(words).out, {"3 tiles of 24x24"}));
  EXPECT_TRUE(refuses({"benchmark", "unet", "--job", "infer", "--batch-size", "60000", "--tile-size", "1024"}, 1,
                      {"--batch-size"}));
}

TEST_F(Train, AProfileCountsTheProductsThatAreReallyMade) {
  folder.write("one.yaml", R"(
layers: [Input: {shape: [~, ~, num_bands]}, Conv2D: {filters: num_classes, kernel_size: 3, padding: same, name: only}]
)");
  const Words words = {"benchmark", "one.yaml", "--job", "infer", "--runs", "1", "--profile", "--json"};
  config::Value profile = config::parse_json(succeeds(words).out)["profile"];
  EXPECT_GT(profile["peak_flops_per_second"].number(), 0);
  std::vector<double> flops;
  for (config::Value row : profile["instructions"].items()) {
    if (row["operation"].text() == "cpu_conv") flops.push_back(row["flops"].number());
  }
  // 86 x 86 tiles of 64 points, for 6 bands and 4 classes.
  EXPECT_EQ(flops, std::vector<double>{2.0 * 86 * 86 * 64 * 6 * 4});
  EXPECT_TRUE(mentions(succeeds({words.begin(), words.end() - 1}).out, {"Peaks:", "of limit", "layer 'only'"}));
  EXPECT_TRUE(refuses({"benchmark", "one.yaml", "--job", "infer", "--profile", "--watch", "nan"}, 2, {"--profile"}));
}

}  // namespace
}  // namespace delta
