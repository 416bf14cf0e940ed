#include <algorithm>
#include <csignal>

#include "config/yaml.h"
#include "delta/tensor/random.h"
#include "formats/keras/child_process.h"
#include "formats/keras/keras_file.h"
#include "nasa/load_model.h"
#include "tests/formats/keras_models.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using testing::agrees_with_keras;
using testing::contents_of;
using testing::fails_with;
using testing::keras_model;

class KerasFiles : public ::testing::Test {
 protected:
  static Model load(const std::string& name) { return load_model(keras_model(name)); }

  static ::testing::AssertionResult refused(const fs::path& path, std::initializer_list<std::string> parts) {
    return fails_with([&] { load_model(path); }, parts);
  }

  static const Layer& layer(const Model& model, const std::string& name) {
    const auto found = std::ranges::find(model.network.layers, name, &Layer::name);
    DELTA_ASSERT(found != model.network.layers.end());
    return *found;
  }

  static Model resumed(const fs::path& path, const std::string& layers) {
    Model model{.network = read_layers(config::parse_yaml(layers))};
    model.weights = load_weights_in_order(path, model.network, measure_network(model.network, 3, {8, 8}).weights);
    return model;
  }

  // Loads `model` with a few bytes of `part` changed, many times. Anything but an Error fails the test.
  static int refusals_after_damage(const fs::path& model, const fs::path& part, int trials) {
    const std::string whole = contents_of(part);
    RandomStream random(1, 0, 0, part.filename().string());
    const auto below = [&](size_t end) { return static_cast<size_t>(random.uniform(0, static_cast<double>(end))); };
    int refusals = 0;
    for (int trial = 0; trial < trials; ++trial) {
      std::string bytes = whole;
      for (int change = 0; change <= trial % 8; ++change)
        bytes[below(bytes.size())] ^= static_cast<char>(1 << below(8));
      std::ofstream(part, std::ios::binary) << bytes;
      refusals += refused(model, {"cannot load the model"}) ? 1 : 0;
    }
    std::ofstream(part, std::ios::binary) << whole;
    return refusals;
  }

  fs::path copy_of(const std::string& name) const {
    fs::copy(keras_model(name), folder / name, fs::copy_options::recursive);
    return folder / name;
  }

  testing::ScratchFolder folder;
  testing::CapturedLog log;
};

// The network of branches.h5, with other names and in another order.
constexpr const char* kBranches = R"(
- Input: {shape: [~, ~, 3], name: in}
- Conv2D: {filters: 3, kernel_size: 3, padding: same, activation: tanh, inputs: in, name: right}
- Conv2D: {filters: 3, kernel_size: 3, padding: same, inputs: in, name: left}
- Conv2D: {filters: 3, kernel_size: 3, padding: same, activation: relu, inputs: in, name: a}
- Concatenate: {inputs: [a, right]}
- Conv2D: {filters: 3, kernel_size: 3, padding: same, name: b}
- Add: {inputs: [b, left]}
- BatchNormalization:
- Conv2D: {filters: 2, kernel_size: 3, padding: same, activation: softmax}
)";

TEST_F(KerasFiles, FunctionalAndSequentialModelsGiveWhatKerasGives) {
  for (const std::string name : {"plain", "branches", "sequential"}) {
    EXPECT_TRUE(agrees_with_keras(load(name + ".h5"), name)) << name;
  }
  EXPECT_TRUE(agrees_with_keras(load("old_h5py.h5"), "plain"));
  EXPECT_EQ(log.text(), "");
}

TEST_F(KerasFiles, HalfPrecisionModelsRunInSinglePrecision) {
  EXPECT_TRUE(agrees_with_keras(load("float16.h5"), "float16", 2e-3));
  EXPECT_TRUE(agrees_with_keras(load("mixed_float16.h5"), "mixed_float16", 2e-3));
  EXPECT_EQ(load("float16.savedmodel").weights, load("float16.h5").weights);
}

TEST_F(KerasFiles, NestedModelsAreFlattenedWithTheirFlagsAndNasaConfig) {
  for (const std::string name : {"nested.h5", "nested.savedmodel"}) {
    const Model model = load(name);
    EXPECT_TRUE(agrees_with_keras(model, "nested")) << name;
    EXPECT_FALSE(layer(model, "encoder/first").trainable);
    EXPECT_TRUE(layer(model, "encoder/block/second").trainable);
    EXPECT_FALSE(layer(model, "encoder/norm").training);
    EXPECT_TRUE(layer(model, "first").training);

    EXPECT_TRUE(model.is_foreign);
    EXPECT_EQ(model.tile_size, (Extent{16, 24}));
    ASSERT_EQ(model.classes.size(), 3);
    EXPECT_EQ(model.classes[2], (imagery::MapClass{7, "Shadow", 0x303060}));
    EXPECT_EQ(model.output, (OutputDescription{classes_task(), false, {{0}, {1}, {}}}));
  }
}

TEST_F(KerasFiles, WithoutAConfigTheOutputIsGuessedFromTheNetwork) {
  EXPECT_TRUE(load("branches.h5").output.scores_classes());
  EXPECT_EQ(load("branches.h5").classes.size(), 2);
  EXPECT_EQ(load("sequential.h5").output.task, reconstruction_task());
}

TEST_F(KerasFiles, ASharedLayerIsCopiedWithAWarning) {
  EXPECT_TRUE(agrees_with_keras(load("shared.h5"), "shared"));
  EXPECT_TRUE(testing::mentions(log.text(), {"shared layer (twice)"}));
}

TEST_F(KerasFiles, AdaptedStatisticsAreKeptAndAConstraintIsReported) {
  EXPECT_TRUE(agrees_with_keras(load("adapted.h5"), "adapted"));
  EXPECT_TRUE(agrees_with_keras(load("adapted.savedmodel"), "adapted"));
  EXPECT_TRUE(testing::mentions(log.text(), {"kernel_constraint", "further training"}));
}

TEST_F(KerasFiles, WhatWouldRunCodeOrOpenOtherFilesIsRefusedByName) {
  EXPECT_TRUE(refused(keras_model("lambda.h5"), {"'double'", "Lambda", "run code"}));
  EXPECT_TRUE(refused(keras_model("external_link.h5"), {"only/kernel:0", "external link"}));
  EXPECT_TRUE(refused(keras_model("external_storage.h5"), {"only/kernel:0", "external storage"}));
  EXPECT_TRUE(refused(keras_model("virtual_storage.h5"), {"only/kernel:0", "virtual storage"}));
  EXPECT_TRUE(refused(keras_model("plug_in.h5"), {"filter 32000", "no plug-ins"}));
}

TEST_F(KerasFiles, WhatCannotBeHonouredIsRefusedByName) {
  EXPECT_TRUE(refused(keras_model("channels_first.h5"), {"'up'", "data_format", "channels_first"}));
  EXPECT_TRUE(refused(keras_model("unknown_layer.h5"), {"'turn'", "Permute"}));
  EXPECT_TRUE(refused(keras_model("two_outputs.h5"), {"2 outputs"}));
  EXPECT_TRUE(refused(keras_model("always_training.h5"), {"'drop'", "'training'"}));
  EXPECT_TRUE(refused(keras_model("huge_claim.h5"), {"only/kernel:0", "larger than the file"}));
  EXPECT_TRUE(refused(keras_model("branches_weights.h5"), {"no network", "--resume"}));
}

TEST_F(KerasFiles, WeightsAreResumedInKerasOrderAndNotByName) {
  save_model(load("branches.h5"), folder / "ours.h5");
  for (const fs::path& path : {keras_model("branches.h5"), keras_model("branches_weights.h5"), folder / "ours.h5"}) {
    EXPECT_TRUE(agrees_with_keras(resumed(path, kBranches), "branches")) << path;
  }
}

TEST_F(KerasFiles, ANestedModelResumesWithItsTrainableWeightsFirst) {
  Model model = load("nested.h5");
  const fs::path weights = keras_model("nested_weights.h5");
  EXPECT_EQ(load_weights_in_order(weights, model.network, model.shape().weights), model.weights);
  for (Layer& each : model.network.layers) each.name += "_renamed";
  model.weights = load_weights_in_order(weights, model.network, model.shape().weights);
  EXPECT_TRUE(agrees_with_keras(model, "nested"));
}

TEST_F(KerasFiles, WeightsOfAnotherNetworkAreRefused) {
  EXPECT_TRUE(fails_with([] { resumed(keras_model("plain.h5"), kBranches); }, {"1 layer with weights", "has 6"}));
  EXPECT_TRUE(fails_with(
      [] { resumed(keras_model("plain.h5"), "[Input: {shape: [~, ~, 3]}, Conv2D: {filters: 5, kernel_size: 3}]"); },
      {"[3, 3, 3, 2]", "'conv2d/kernel' is [3, 3, 3, 5]"}));
}

TEST_F(KerasFiles, ConversionLosesNothingEitherWay) {
  for (const std::string name : {"branches", "sequential", "nested", "adapted"}) {
    Model model = load(name + ".h5");
    model.inputs.standardised = true;
    model.inputs.bands[1] = {5, "n\xC3\xAFr", 0.1 + 0.2, 1.0 / 3, -5, 1e30};
    save_model(model, folder / "first.delta");
    save_model(load_model(folder / "first.delta"), folder / "first.h5");
    save_model(load_model(folder / "first.h5"), folder / "second.delta");
    save_model(model, folder / "second.h5");
    EXPECT_TRUE(contents_of(folder / "first.delta") == contents_of(folder / "second.delta")) << name;
    EXPECT_TRUE(contents_of(folder / "first.h5") == contents_of(folder / "second.h5")) << name;
    const Model loaded = load_model(folder / "second.delta");
    EXPECT_TRUE(agrees_with_keras(loaded, name));
    EXPECT_EQ(loaded.output, model.output);
    EXPECT_TRUE(loaded.is_foreign);
  }
}

TEST_F(KerasFiles, WithoutOurDescriptionTheStandardisationIsALayer) {
  Model model = load("plain.h5");
  model.output.logits = false;
  model.inputs.standardised = true;
  for (InputBand& band : model.inputs.bands) band = {.mean = 100, .deviation = 4};
  save_model(model, folder / "ours.h5");
  keras::File file = keras::read_hdf5(folder / "ours.h5");
  file.attributes.erase("delta.description");
  std::vector<float> raw = testing::keras_values("image");
  for (float& value : raw) value = 4 * value + 100;
  const Model bare = load_model(folder.write("bare.h5", keras::encode_hdf5(file)));
  EXPECT_TRUE(testing::agree(testing::output_of(bare, {1, 4, 6, 3}, raw), testing::keras_values("plain"), 1e-4));
}

TEST_F(KerasFiles, AChangedWeightIsNoticedInOurFilesAndInSavedModels) {
  const Model model = load("nested.h5");
  const auto change_weight = [&](const fs::path& path) {
    std::string bytes = contents_of(path);
    bytes.at(bytes.find(reinterpret_cast<const char*>(model.weights.at("first/kernel").values.data()), 0, 16)) ^= 1;
    std::ofstream(path, std::ios::binary) << bytes;
  };
  save_model(model, folder / "ours.h5");
  change_weight(folder / "ours.h5");
  EXPECT_TRUE(refused(folder / "ours.h5", {"checksum"}));
  change_weight(copy_of("nested.savedmodel") / "variables/variables.data-00000-of-00001");
  EXPECT_TRUE(refused(folder / "nested.savedmodel", {"checksum"}));
}

TEST_F(KerasFiles, TruncatedAndMissingPartsAreNamed) {
  fs::resize_file(copy_of("nested.h5"), 20'000);
  EXPECT_TRUE(refused(folder / "nested.h5", {"truncated"}));
  const fs::path saved = copy_of("nested.savedmodel");
  fs::resize_file(saved / "variables/variables.data-00000-of-00001", 100);
  EXPECT_TRUE(refused(saved, {"variables.data", "truncated"}));
  fs::remove(saved / "variables/variables.index");
  EXPECT_TRUE(refused(saved, {"variables.index", "No such file"}));
  fs::remove(saved / "keras_metadata.pb");
  EXPECT_TRUE(refused(saved, {"without keras_metadata.pb", "save it as .h5"}));
}

TEST_F(KerasFiles, DamageGivesErrorsAndNeverACrash) {
  const fs::path file = copy_of("nested.h5");
  EXPECT_GT(refusals_after_damage(file, file, 100), 20);
  const fs::path saved = copy_of("nested.savedmodel");
  EXPECT_GT(refusals_after_damage(saved, saved / "keras_metadata.pb", 100), 20);
  EXPECT_GT(refusals_after_damage(saved, saved / "variables/variables.index", 100), 80);
}

TEST(ChildProcess, ItsAnswerErrorOrDeathReachesTheParent) {
  const ChildLimits limits{.memory = 1 << 28, .seconds = 5};
  EXPECT_EQ(keras::run_in_child([] { return std::string(200'000, 'a'); }, limits), std::string(200'000, 'a'));
  const auto refuse = []() -> std::string { throw Error("the cause", "the remedy"); };
  EXPECT_TRUE(fails_with([&] { keras::run_in_child(refuse, limits); }, {"the cause\nhint: the remedy"}));
  EXPECT_EQ(keras::run_in_child([] { return std::to_string(std::raise(SIGSEGV)); }, limits), std::nullopt);
  EXPECT_EQ(keras::run_in_child([] { return std::string(1 << 30, 'a'); }, limits), std::nullopt);
  const auto read_fixture = [] {
    forbid_opening_files();
    return contents_of(keras_model("expected.json"));
  };
  EXPECT_EQ(keras::run_in_child(read_fixture, limits).value_or(""), "");
}

}  // namespace
}  // namespace delta::ml
