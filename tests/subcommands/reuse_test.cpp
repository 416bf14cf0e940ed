// Training that builds on other training: autoencoders, Pretrained, --resume and --init, through the real program.
#include "config/json.h"
#include "nasa/load_model.h"
#include "tests/subcommands/workspace.h"

namespace delta {
namespace {

using testing::contents_of;
using testing::mentions;
using testing::Outcome;
using testing::Words;

constexpr const char* kOnEncoder = R"(
io: {tile_size: 16}
train:
  batch_size: 3
  steps: 4
  network:
    layers:
      - Input: {shape: [~, ~, num_bands]}
      - Pretrained: {filename: coder.h5, encoding_layer: code, trainable: false, training: false, name: encoder}
      - UpSampling2D:
      - Conv2D: {filters: num_classes, kernel_size: 1, activation: softmax, name: head}
)";

class Reuse : public testing::Workspace {
 protected:
  static Words autoencoder_run(const Words& more) {
    Words words = {"train",   "--autoencoder",
                   "--image", "images",
                   "--set",   "io.tile_size=16",
                   "--set",   "train.network={name: autoencoder, params: {width: 4, depth: 1, latent: 6}}"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  ml::Model model(const std::string& name) const { return ml::load_model(folder / name); }
};

TEST_F(Reuse, AnAutoencoderLearnsWithoutLabelsAndItsConfigRepeatsIt) {
  for (const std::string network : {"autoencoder", "variational_autoencoder"}) {
    Words more = {"--epochs",     "4",     "--steps", "30",
                  "--output-dir", network, "--set",   "train.validation.images=other/image.tif"};
    if (network != "autoencoder") more.insert(more.end(), {"--set", "train.network.name=" + network});
    EXPECT_TRUE(mentions(succeeds(autoencoder_run(more)).out, {"Validation loss"}));
    const std::vector<double> losses = metrics(network, "loss");
    // Pooling loses the phase of the checkerboard, which is half of the variance.
    EXPECT_LT(losses.back(), 0.7);
    EXPECT_EQ(model(network).output.task, ml::reconstruction_task());
    succeeds({"train", network + "/config.yaml", "--output-dir", network + "_again"});
    EXPECT_TRUE(model_of(network) == model_of(network + "_again"));
  }
  EXPECT_TRUE(mentions(succeeds({"data", "autoencoder/config.yaml", "--assemble"}).out, {"mean_squared_error"}));
  EXPECT_TRUE(refuses(small_run({"--resume", "autoencoder/model.delta"}), 1, {"is an autoencoder", "--autoencoder"}));
}

TEST_F(Reuse, AFrozenEncoderKeepsItsWeightsAndInputsUntilItIsReleased) {
  succeeds(
      autoencoder_run({"--epochs", "2", "--steps", "4", "--set", "dataset.images.files=other/image.tif", "coder.h5"}));
  folder.write("head.yaml", kOnEncoder);
  folder.write("release.yaml", R"(
train:
  callbacks:
    - SetTrainable: {layer_name: encoder, epoch: 2, learning_rate: 0.0005}
    - SetTrainable: {layer_name: head, epoch: 3, trainable: false}
    - ModelCheckpoint: {filepath: "saved/{epoch:02d}.delta"}
)");
  succeeds({"train", "data.yaml", "head.yaml", "release.yaml", "--epochs", "3", "--output-dir", "run"});
  const ml::Model coder = model("coder.h5");
  const std::vector<ml::Model> after = {model("saved/01.delta"), model("saved/02.delta"), model("saved/03.delta")};
  const std::string kernel = coder.shape().weights.front().name;
  // The new model has also seen this run's imagery.
  ml::InputDescription inputs = coder.inputs;
  inputs.seen = after[0].inputs.seen;
  EXPECT_EQ(after[0].inputs, inputs);
  EXPECT_EQ(after[0].weights.at("encoder/" + kernel), coder.weights.at(kernel));
  EXPECT_NE(after[1].weights.at("encoder/" + kernel), coder.weights.at(kernel));
  EXPECT_NE(after[1].weights.at("head/kernel"), after[0].weights.at("head/kernel"));
  EXPECT_EQ(after[2].weights.at("head/kernel"), after[1].weights.at("head/kernel"));
  EXPECT_EQ(metrics("run", "learning_rate"), (std::vector{0.001, 0.0005, 0.0005}));

  succeeds({"train", "run/config.yaml", "--output-dir", "again"});
  EXPECT_TRUE(model_of("run") == model_of("again"));
  EXPECT_TRUE(refuses(
      {"train", "data.yaml", "head.yaml", "--set", "train.callbacks=[SetTrainable: {layer_name: encodr, epoch: 2}]"}, 1,
      {"SetTrainable", "did you mean 'encoder'"}));
}

TEST_F(Reuse, ResumingTakesWeightsFromHdf5AndTheNetworkFromOtherModels) {
  succeeds(small_run({"--epochs", "2", "--output-dir", "first", "m.h5"}));
  folder.write("renamed.yaml",
               contents_of(folder / "small.yaml") + "      - Activation: {activation: linear, name: extra}\n");
  succeeds({"train", "data.yaml", "renamed.yaml", "--resume", "m.h5", "--steps", "0", "--output-dir", "weights"});
  EXPECT_EQ(model("weights").weights, model("first").weights);
  EXPECT_EQ(model("weights").network.layers.back().name, "extra");
  EXPECT_EQ(metrics("weights", "val_mean_iou").at(0), std::ranges::max(metrics("first", "val_mean_iou")));

  succeeds(
      {"train", "data.yaml", "renamed.yaml", "--resume", "first/model.delta", "--steps", "0", "--output-dir", "whole"});
  EXPECT_TRUE(model_of("whole") == model_of("first"));

  EXPECT_TRUE(refuses(small_run({"--resume", "absent.h5"}), 1, {"absent.h5"}));
  EXPECT_TRUE(
      refuses(small_run({"--resume", "m.h5", "--set", "dataset.images.preprocess=[sqrt]"}), 1, {"was trained on"}));
  EXPECT_TRUE(refuses({"train", "data.yaml", "--set", "train.network=unet_small", "--resume", "m.h5"}, 1, {"m.h5"}));
}

TEST_F(Reuse, FineTuningMatchesOutputsByClass) {
  succeeds(small_run({"--epochs", "2", "--output-dir", "first"}));
  testing::write_raster(folder / "new.tif",
                        {.rows = 47, .columns = 29, .value = [](int row, int, int) { return row < 20 ? 40 : 80; }});
  const Outcome outcome =
      succeeds({"train", "--init", "first", "--image", "other/image.tif", "--label", "new.tif", "--steps", "0", "--set",
                "train.validation={images: other/image.tif, labels: new.tif}", "--output-dir", "tuned"});
  EXPECT_TRUE(mentions(outcome.err, {"start afresh"}));
  const ml::Model before = model("first");
  const ml::Model after = model("tuned");
  ASSERT_EQ(after.classes.size(), 3u);
  EXPECT_EQ(after.inputs, before.inputs);
  EXPECT_EQ(after.weights.at("conv2d/kernel"), before.weights.at("conv2d/kernel"));
  const std::vector<float>& old_head = before.weights.at("conv2d_1/kernel").values;
  const std::vector<float>& new_head = after.weights.at("conv2d_1/kernel").values;
  for (size_t channel = 0; channel < 16; ++channel) {
    EXPECT_EQ(new_head.at(3 * channel), old_head.at(2 * channel));
    EXPECT_EQ(new_head.at(3 * channel + 2), old_head.at(2 * channel + 1));
  }
  succeeds({"train", "tuned/config.yaml", "--output-dir", "again"});
  EXPECT_TRUE(model_of("tuned") == model_of("again"));
}

TEST_F(Reuse, AChunkNetworkGainsAClassInEachOfItsOutputPixels) {
  succeeds({"train", "data.yaml", "--set", "train.network={name: chunk, params: {width: 2, chunk: 8, middle: 2}}",
            "--epochs", "2", "--output-dir", "first"});
  succeeds({"train", "data.yaml", "--init", "first", "--steps", "0", "--set", "dataset.classes=[5, 10, 80]",
            "--output-dir", "tuned"});
  const std::vector<float> before = model("first").weights.at("head/bias").values;
  const std::vector<float> after = model("tuned").weights.at("head/bias").values;
  for (size_t pixel = 0; pixel < 4; ++pixel) {
    EXPECT_EQ((std::vector{after.at(3 * pixel), after.at(3 * pixel + 1), after.at(3 * pixel + 2)}),
              (std::vector{0.0F, before.at(2 * pixel), before.at(2 * pixel + 1)}));
  }
}

}  // namespace
}  // namespace delta
