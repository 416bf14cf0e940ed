// ONNX files through the real program. tests/onnx/make_fixtures.py writes them, with PyTorch's outputs.
#include "config/json.h"
#include "delta/tensor/random.h"
#include "ml/architectures/encoders.h"
#include "nasa/load_model.h"
#include "tests/subcommands/mapping_workspace.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

class Onnx : public Workspace {
 protected:
  Onnx() { fs::copy(DELTA_ONNX_FIXTURES, folder.path()); }

  // Pixel by pixel, as the .npy files have them after their header.
  std::vector<float> array_in(const std::string& name) const {
    const std::string bytes = contents_of(folder / name).substr(128);
    std::vector<float> values(bytes.size() / sizeof(float));
    bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
    return values;
  }

  double error_of(const std::string& model, const std::string& expected, const Words& more = {},
                  const std::string& image = "image.npy") const {
    succeeds(Words{"classify", model, image, "-o", "map.tif", "--probabilities", "p.tif", "--overwrite"} + more);
    const std::vector<float> wanted = array_in(expected);
    double largest = 0;
    for (int band = 0; band < 3; ++band) {
      const std::vector<double> values = read_band(folder / "p.tif", band + 1);
      EXPECT_EQ(3 * values.size(), wanted.size());
      for (size_t pixel = 0; pixel < values.size(); ++pixel) {
        const double error = std::abs(values[pixel] - wanted.at(3 * pixel + band));
        largest = error <= largest ? largest : error;
      }
    }
    return largest;
  }
};

TEST_F(Onnx, ImportsGivePyTorchsOutputsInEachExportersStyle) {
  for (const std::string name : {"local", "pyramid"}) {
    for (const char* opset : {"_11", "_14", "_18"}) {
      EXPECT_LT(error_of(name + opset + ".onnx", name + ".npy"), 1e-5) << name << opset;
    }
  }
}

TEST_F(Onnx, AnOddExportSizeAndAnEarlySigmoidGivePyTorchsOutputsAtAnotherSize) {
  for (const std::string name : {"binary", "squashed"}) {
    const Outcome outcome = succeeds({"classify", name + ".onnx", "wide.npy", "--probabilities", name + ".tif"});
    EXPECT_EQ(static_cast<bool>(mentions(outcome.err, {"taken as logits"})), name == "binary");
    const std::vector<double> values = read_band(folder / (name + ".tif"));
    const std::vector<float> wanted = array_in(name + ".npy");
    ASSERT_EQ(values.size(), wanted.size());
    for (size_t pixel = 0; pixel < values.size(); ++pixel) ASSERT_NEAR(values[pixel], wanted[pixel], 1e-5) << name;
  }
}

TEST_F(Onnx, ABinaryModelIsFineTunedForThreeClasses) {
  const Words command = {"train",        "data.yaml",
                         "--init",       "binary.onnx",
                         "--set",        "train.total_steps=2",
                         "--set",        "dataset.classes=[10, 80, 90]",
                         "--output-dir", "run"};
  EXPECT_TRUE(refuses(command, 1, {"takes 3 bands", "adapt_bands"}));
  succeeds(command + Words{"--set", "train.network.adapt_bands=true"});
  EXPECT_EQ(ml::load_model(folder / "run").shape().output_channels, 3);
}

TEST_F(Onnx, ALocalNetworksMapHasNoSeamsAndAnothersIsSaidToBeBlended) {
  EXPECT_LT(error_of("local_14.onnx", "local.npy", {"--tile-size", "8"}), 1e-5);
  EXPECT_TRUE(mentions(succeeds({"classify", "pyramid_11.onnx", "image.npy"}).err,
                       {"blended", "does not store its preprocessing", "does not store its classes"}));
}

TEST_F(Onnx, TakesPreprocessingAndClassesFromAConfigAndCanStoreThem) {
  const std::vector<float> image = array_in("image.npy");
  const auto raw = [&](int row, int column, int band) {
    return 10 * (image[(row * 32 + column) * 3 + band] * static_cast<float>(band + 2) + 5);
  };
  write_raster(folder / "raw.tif", {.rows = 24, .columns = 32, .bands = 3, .type = GDT_Float32, .value = raw});
  folder.write("config.yaml", R"(
dataset:
  images: {preprocess: [scale: {factor: 10}, standardize: {mean: [5, 5, 5], stddev: [2, 3, 4]}]}
  classes: {3: water, 5: land, 9: cloud}
)");
  EXPECT_LT(error_of("local_11.onnx", "local.npy", {"config.yaml"}, "raw.tif"), 1e-5);
  EXPECT_GT(error_of("local_11.onnx", "local.npy", {}, "raw.tif"), 0.1);
  EXPECT_FALSE(mentions(succeeds({"export", "local_11.onnx", "m.delta", "config.yaml"}).err, {"warning"}));
  EXPECT_LT(error_of("m.delta", "local.npy", {}, "raw.tif"), 1e-5);
  EXPECT_EQ(ml::load_model(folder / "m.delta").classes[2].name, "cloud");
  const Words other = {
      "--set", "dataset.images.preprocess=[scale: {factor: 10}, standardize: {mean: [5, 5, 6], stddev: [2, 3, 4]}]"};
  EXPECT_TRUE(refuses(Words{"classify", "m.delta", "raw.tif"} + other, 1, {"not what the model was trained with"}));
  succeeds({"export", "pyramid_11.onnx", "foreign.delta"});
  EXPECT_LT(error_of("foreign.delta", "pyramid.npy"), 1e-5);
  EXPECT_TRUE(refuses({"export", "foreign.delta", "m.h5"}, 1, {"Keras has nothing"}));
}

// ONNX Runtime has checked these files, in tests/onnx/compare_exports.py.
TEST_F(Onnx, AnExportOpensWholeAndGivesTheCheckedGraphAgain) {
  for (const char* name : {"exported_steps.onnx", "exported_every_layer.onnx"}) {
    succeeds({"export", name, "m.delta", "--overwrite"});
    succeeds({"export", "m.delta", "again.onnx", "--overwrite"});
    const auto from_graph = [&](const char* file) {
      const std::string bytes = contents_of(folder / file);
      return bytes.substr(bytes.find("preprocessing:"));
    };
    EXPECT_TRUE(from_graph("again.onnx") == from_graph(name)) << name;
    EXPECT_TRUE(mentions(contents_of(folder / name), {"bands", "classes", "\"color\""}));
  }
  std::string changed = contents_of(folder / "exported_steps.onnx");
  folder.write("changed.onnx", changed.replace(changed.find("\x04Relu"), 5, "\x04Tanh"));
  EXPECT_TRUE(refuses({"info", "changed.onnx"}, 1, {"changed its graph"}));
}

TEST_F(Onnx, AnExportThatWasWrittenLayerByLayerStillOpens) {
  const ml::Model earlier = ml::load_model(folder / "earlier_every_layer.onnx");
  EXPECT_FALSE(earlier.is_foreign);
  EXPECT_EQ(ml::layers_as_config(earlier.network),
            ml::layers_as_config(ml::load_model(folder / "exported_every_layer.onnx").network));
}

TEST_F(Onnx, AnEncoderGetsADecoderAndOtherBands) {
  const Words command = {"train",        "data.yaml",
                         "--set",        "train.network={encoder: encoder.onnx}",
                         "--set",        "io.tile_size=32",
                         "--set",        "train.total_steps=300",
                         "--output-dir", "run"};
  EXPECT_TRUE(refuses(command, 1, {"made for 3 bands", "adapt_bands"}));
  EXPECT_TRUE(mentions(succeeds(command + Words{"--set", "train.network.adapt_bands=true"}).err,
                       {"a U-Net on encoder.onnx", "store no preprocessing", "AdamW at 0.0003"}));
  EXPECT_GT(metrics("run", "val_accuracy").back(), 0.8);
  const ml::Model model = ml::load_model(folder / "run");
  EXPECT_TRUE(model.shape().footprint.is_local);
  // The stem's four channels, and then the pooling's, join the decoder.
  EXPECT_EQ(model.weights.at("encoder/unet_decoder_4_conv1/kernel").shape[2], 6 + 4);
  EXPECT_EQ(model.weights.at("encoder/unet_decoder_2_conv1/kernel").shape[2], 64 + 4);
  succeeds({"train", "run/config.yaml", "--output-dir", "again"});
  EXPECT_TRUE(model_of("again") == model_of("run"));
  EXPECT_TRUE(refuses({"classify", "encoder.onnx", "image.npy"}, 1, {"not a map", "encoder: FILE"}));
}

TEST_F(Onnx, AnAdaptedFilterAnswersToEqualBandsAsBefore) {
  const ml::Model original = ml::load_model(folder / "pyramid_11.onnx");
  const auto sums_over_bands = [](const ml::Model& model) {
    const ml::Weight& filter = model.weights.at(model.shape().weights[0].name);
    std::vector<double> sums(filter.values.size() / filter.shape[2]);
    for (int64_t at = 0; at < std::ssize(filter.values); ++at) {
      sums[at / (filter.shape[2] * filter.shape[3]) * filter.shape[3] + at % filter.shape[3]] += filter.values[at];
    }
    return sums;
  };
  for (const int64_t bands : {1, 2, 4, 7}) {
    ml::Model model = original;
    ml::adapt_to_bands(model, bands);
    const std::vector<double> sums = sums_over_bands(model);
    for (size_t at = 0; at < sums.size(); ++at) EXPECT_NEAR(sums[at], sums_over_bands(original).at(at), 1e-5) << bands;
  }
}

TEST_F(Onnx, AWholeModelIsFineTunedForOtherClasses) {
  const Words command = {
      "train", "data.yaml", "--init", "pyramid_14.onnx", "--set", "train.network.adapt_bands=true", "--output-dir"};
  succeeds(command + Words{"run", "--set", "train.total_steps=2"});
  const ml::Model before = ml::load_model(folder / "pyramid_14.onnx");
  const ml::Model after = ml::load_model(folder / "run");
  EXPECT_EQ(after.shape().output_channels, 2);
  EXPECT_FALSE(after.is_foreign);
  const std::string name = before.shape().weights.at(5).name;
  EXPECT_NE(after.weights.at(name).values, before.weights.at(name).values);
  EXPECT_NEAR(after.weights.at(name).values[0], before.weights.at(name).values[0], 1e-3);
  succeeds({"test", "run", "data.yaml"});
}

TEST_F(Onnx, ListsAllUnsupportedOperatorsAtOnce) {
  EXPECT_TRUE(refuses({"classify", "unsupported.onnx", "image.npy"}, 1, {"CumSum, Sin (2)"}));
}

TEST_F(Onnx, TakesExternalWeightsOnlyFromItsOwnFolder) {
  const std::string model = contents_of(folder / "local_18.onnx");
  fs::copy_file(folder / "local_18.onnx.data", folder / "weights.of.data");
  for (const char* location : {"../weights.of.data", "/no/such/file.data", "local_18.onnx.data"}) {
    std::string bytes = model;
    for (size_t at = 0; (at = bytes.find("local_18.onnx.data", at + 1)) != std::string::npos;)
      bytes.replace(at, 18, location);
    folder.write("inner/m.onnx", bytes);
    if (location[0] == 'l') {
      EXPECT_TRUE(refuses({"info", "inner/m.onnx"}, 1, {"needs the file 'local_18.onnx.data'"}));
      fs::create_symlink(folder / "weights.of.data", folder / "inner" / location);
    }
    EXPECT_TRUE(refuses({"info", "inner/m.onnx"}, 1, {"outside the model's folder"})) << location;
  }
  fs::resize_file(folder / "local_18.onnx.data", 100);
  EXPECT_TRUE(refuses({"info", "local_18.onnx"}, 1, {"cut short"}));
}

TEST_F(Onnx, ADamagedFileOpensOrIsRefusedWithAnError) {
  int refused = 0;
  for (uint64_t seed = 0; seed < 600; ++seed) {
    std::string bytes = contents_of(folder / (seed % 2 == 0 ? "pyramid_11.onnx" : "local_14.onnx"));
    RandomStream random(seed, 0, 0, "damage");
    for (int count = 0; count < 2; ++count)
      bytes[random.below(std::ssize(bytes))] = static_cast<char>(random.below(12));
    try {
      ml::load_model(folder.write("damaged.onnx", bytes));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace delta::testing
