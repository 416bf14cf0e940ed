// delta build, dump and data, through the real program.
#include "config/json.h"
#include "tests/subcommands/workspace.h"

namespace delta {
namespace {

using config::Value;
using testing::mentions;
using testing::Words;

constexpr const char* kNetwork = R"(
layers:
  - Input: {shape: [~, ~, num_bands]}
  - Conv2D: {filters: 4, kernel_size: 3, padding: same, use_bias: false, name: 'a "b"'}
  - BatchNormalization: {name: norm}
  - MaxPooling2D:
  - Conv2D: {filters: num_classes, kernel_size: [3, 1], padding: same}
  - UpSampling2D:
)";

class Inspection : public testing::Workspace {
 protected:
  Value json(const Words& words) const { return config::parse_json(succeeds(words).out); }
};

TEST_F(Inspection, BuildCountsAsKerasDoes) {
  folder.write("net.yaml", kNetwork);
  Value report =
      json({"build", "net.yaml", "--bands", "5", "--classes", "3", "--set", "io.tile_size=[10, 20]", "--json"});
  EXPECT_EQ(report["parameters"].integer(), 9 * 5 * 4 + 4 * 4 + 3 * 4 * 3 + 3);
  EXPECT_EQ(report["trainable_parameters"].integer(), report["parameters"].integer() - 2 * 4);
  EXPECT_EQ(report["input_shape"], Value::list({10, 20, 5}));
  EXPECT_EQ(report["output_shape"], Value::list({10, 20, 3}));
  EXPECT_EQ(report["layers"].items().at(3)["output_shape"], Value::list({5, 10, 4}));
  EXPECT_EQ(report["layers"].items().at(1)["flops"].number(), 2 * 10 * 20 * 9 * 5 * 4);
  // Three pooled rows are six rows and one pooled column is two, and the first convolution adds one on each side.
  EXPECT_EQ(report["receptive_field"], Value::list({8, 4}));
  EXPECT_EQ(report["stride"], Value::list({2, 2}));
  // The images and labels of eight tiles, the rate and the step.
  EXPECT_EQ(report["memory"].items().at(0)["input_bytes"].integer(), 4 * (8 * 200 * (5 + 1) + 2));
  EXPECT_TRUE(
      mentions(succeeds({"build", "net.yaml"}).out, {"norm ", "BatchNormalization", "receptive field  8x4", "CPU ("}));
}

TEST_F(Inspection, BuildOpensTheDataOfItsTargetUnlessBare) {
  Value trained = json({"build", "data.yaml", "small.yaml", "--json"});
  EXPECT_EQ(trained["program"]["images_shape"], Value::list({3, 16, 16, 2}));
  EXPECT_EQ(json({"build", "data.yaml", "small.yaml", "--compile", "test", "--json"})["program"]["images_shape"],
            Value::list({1, 48, 30, 2}));
  folder.write("maps.yaml", "evaluate: {images: images/b.tif}");
  EXPECT_EQ(json({"build", "maps.yaml", "--json"})["program"]["target"], Value("evaluate"));
  EXPECT_TRUE(refuses({"build", "data.yaml", "--compile", "evaluate"}, 1, {"evaluate.images"}));

  std::filesystem::remove_all(folder / "images");
  EXPECT_TRUE(refuses({"build", "data.yaml"}, 1, {"images"}));
  EXPECT_TRUE(mentions(succeeds({"build", "data.yaml", "--bare"}).err, {"Assuming 3 bands [--bands]"}));
  EXPECT_EQ(json({"build", "data.yaml", "--compile", "none", "--json"})["memory"], Value::list());
}

TEST_F(Inspection, BuildListsTheProgramAfterAnyPassAndDrawsIt) {
  folder.write("net.yaml", kNetwork);
  const auto listing = [&](const std::string& pass) {
    return json({"build", "net.yaml", "--compile", "test", "--listing", pass, "--json"})["listing"].text();
  };
  EXPECT_TRUE(mentions(listing("simplify"), {"<- affine"}));
  EXPECT_FALSE(mentions(listing("batch-norm"), {"<- affine"}));
  EXPECT_FALSE(mentions(listing("batch-norm"), {"cpu_conv"}));
  EXPECT_TRUE(mentions(listing("fusion"), {"cpu_conv", "layers 'a \"b\"', 'norm'"}));
  EXPECT_TRUE(mentions(succeeds({"build", "--listing", "net.yaml", "--compile", "test"}).out, {listing("arena-plan")}));
  EXPECT_TRUE(refuses({"build", "net.yaml", "--listing", "fuson"}, 2, {"did you mean 'fusion'"}));
  EXPECT_TRUE(mentions(succeeds({"build", "net.yaml", "--dot"}).out,
                       {"digraph", R"(n1 [label="a \"b\"\nConv2D)", "n1 -> n2;"}));
}

TEST_F(Inspection, DumpGivesEachValueAndItsOrigin) {
  folder.write("main.yaml", "include: [data.yaml, small.yaml]\nsettings: {size: 4}\ntrain: {batch_size: '{{ size }}'}");
  Value dumped = json({"dump", "main.yaml"});
  EXPECT_EQ(dumped["train"]["batch_size"], Value(4));
  EXPECT_EQ(dumped["dataset"]["images"]["files"].text(), std::filesystem::canonical(folder / "images"));
  EXPECT_TRUE(dumped["dataset"]["classes"].is_null());
  EXPECT_EQ(json({"dump", "main.yaml", "--plan"})["dataset"]["classes"].items().size(), 2u);

  EXPECT_EQ(json({"dump", "--set", "train.network.params.width={{ 2 * 3 }}"})["train"]["network"]["params"]["width"],
            Value(6));

  Value origins = json({"dump", "main.yaml", "--origins", "--set", "train.epochs=2"});
  for (const auto& [key, origin] : {std::pair{"train.batch_size", "main.yaml:3"},
                                    {"io.tile_size", "small.yaml:2"},
                                    {"settings.size", "main.yaml:2"},
                                    {"train.epochs", "--set"},
                                    {"train.loss", "plan"},
                                    {"train.seed", "default"}}) {
    EXPECT_EQ(origins[key]["origin"], Value(origin)) << key;
  }
}

TEST_F(Inspection, TheSchemaHoldsWhatIsDeclared) {
  Value schema = json({"dump", "--schema"});
  Value train = schema["properties"]["train"]["anyOf"].items().at(0);
  EXPECT_EQ(train["additionalProperties"], Value(false));
  EXPECT_EQ(train["properties"]["keep"]["anyOf"].items().at(0)["enum"], Value::list({"best", "last", "average"}));
  EXPECT_EQ(train["properties"]["batch_size"]["anyOf"].items().at(0)["minimum"].number(), 1);
  EXPECT_TRUE(mentions(config::to_json(train["properties"]["optimizer"]), {"weight_decay", "warmup_steps"}));
  EXPECT_TRUE(mentions(config::to_json(schema["definitions"]["layers"]), {"kernel_size", "loop_var"}));
  EXPECT_EQ(json({"dump", "--schema", "network"})["definitions"], schema["definitions"]);
}

TEST_F(Inspection, DataShowsTheBatchThatTrainingGets) {
  Value batch = json({"data", "data.yaml", "small.yaml", "--assemble", "--json"});
  EXPECT_EQ(batch["images_shape"], Value::list({3, 16, 16, 2}));
  EXPECT_EQ(batch["output_shape"], Value::list({3, 16, 16, 2}));
  succeeds(small_run({"--set", "train.total_steps=1", "--output-dir", "run"}));
  EXPECT_NEAR(batch["loss"].number(), metrics("run", "loss").at(0), 1e-5);

  // A panel of labels is 256 pixels wide, so each label covers 16 x 16 of them.
  folder.write("colors.yaml", "dataset: {classes: {10: {color: '#fe0000'}, 80: {color: '#fd0000'}}}");
  batch = json({"data", "data.yaml", "small.yaml", "colors.yaml", "--target", "test", "--json", "-o", "sheet.png"});
  const std::vector<double> red = testing::read_band(folder / "sheet.png", 1);
  const std::vector<double> green = testing::read_band(folder / "sheet.png", 2);
  int64_t rough = 0;
  constexpr size_t kLegendPixels = 40 * 1640;
  for (size_t pixel = kLegendPixels; pixel < red.size(); ++pixel)
    rough += red[pixel] == 0xfd && green[pixel] == 0 ? 1 : 0;
  EXPECT_EQ(rough, 256 * batch["classes"].items().at(1)["pixels"].integer());
  EXPECT_EQ(batch["samples"].items().at(0)["image"], Value("other/image.tif"));
}

TEST_F(Inspection, DataNeverReplacesASheetAndNeedsNoLabelsToEvaluate) {
  folder.write("maps.yaml", "evaluate: {images: images}");
  EXPECT_TRUE(mentions(succeeds({"visualize", "maps.yaml", "--assemble"}).out,
                       {"to evaluate on", "sample 0: ", "Output:", "Sheet: maps_evaluate.png"}));
  EXPECT_TRUE(mentions(succeeds({"data", "maps.yaml"}).out, {"Sheet: maps_evaluate_2.png"}));
  EXPECT_TRUE(refuses({"data", "maps.yaml", "-o", "maps_evaluate.png"}, 1, {"--overwrite"}));
  EXPECT_TRUE(refuses({"data", "maps.yaml", "--rgb", "1,2,3"}, 1, {"band '3'"}));
  EXPECT_TRUE(refuses({"data", "maps.yaml", "--target", "validate"}, 1, {"train.validation.images"}));
}

}  // namespace
}  // namespace delta
