// --step, --watch, --trace and -v, through the real program.
#include <cmath>

#include "nasa/load_model.h"
#include "tests/subcommands/workspace.h"
#include "tests/support/terminal.h"

namespace delta {
namespace {

using testing::mentions;
using testing::Outcome;
using testing::Terminal;
using testing::Words;

class Debugging : public testing::Workspace {
 protected:
  static Words two_steps(const std::string& run, Words more = {}) {
    more.insert(more.end(), {"--set", "train.total_steps=2", "--set", "train.validation=~", "--set", "test=~",
                             "--output-dir", run});
    return small_run(more);
  }

  // A small built-in U-Net, in which inference fuses each convolution with its batch norm and ReLU.
  void save_unet(const std::function<void(ml::Weights&)>& spoil) const {
    succeeds({"train", "data.yaml", "--set", "train.network.params={width: 4, depth: 2}", "--epochs", "1",
              "--output-dir", "run"});
    ml::Model model = ml::load_model(folder / "run");
    spoil(model.weights);
    ml::save_model(model, folder / "spoilt.delta");
  }
};

double number_after(const std::string& text, const std::string& mark) {
  const size_t at = text.find(mark);
  return at == std::string::npos ? NAN : std::stod(text.substr(at + mark.size()));
}

TEST_F(Debugging, ANanInTheMiddleIsTracedToItsLayer) {
  save_unet([](ml::Weights& weights) { weights.at("bottom_norm1/moving_variance").values[1] = -5; });
  const Words classify = {"classify", "spoilt.delta", "other/image.tif", "--watch", "nan"};
  EXPECT_TRUE(refuses(classify, 1, {"NaN first appears in layer 'bottom_norm1', forward", "image.tif"}));
  EXPECT_TRUE(refuses({"classify", "spoilt.delta", "other/image.tif"}, 1, {"NaN", "--watch nan"}));
}

TEST_F(Debugging, AnOverflowInsideAFusedKernelIsTracedToOneOfItsLayers) {
  // The convolution's own result is still finite, and only the batch norm that is folded into it overflows.
  save_unet([](ml::Weights& weights) {
    std::ranges::fill(weights.at("up2_norm1/beta").values, 1e20F);
    std::ranges::fill(weights.at("up2_norm2/gamma").values, 1e30F);
  });
  EXPECT_TRUE(mentions(succeeds({"build", "run/config.yaml", "--compile", "test", "--listing"}).out,
                       {"'up2_conv2', 'up2_norm2', 'up2'"}));
  EXPECT_TRUE(refuses({"test", "spoilt.delta", "data.yaml", "--watch", "inf", "--watch", "nan"}, 1,
                      {"infinity first appears in layer 'up2_norm2', forward"}));
}

TEST_F(Debugging, ADivergingRunNamesTheStepAndTheLayer) {
  const Outcome outcome = testing::run_delta(
      folder.path(), small_run({"--set", "train.optimizer={SGD: {learning_rate: 1e38}}", "--watch", "nan"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"training step 2: NaN first appears in layer '"}));
}

TEST_F(Debugging, WatchesAndTracesUseTheUsersNamesAndChangeNoWeight) {
  succeeds(two_steps("plain"));
  const Outcome watched = succeeds(two_steps(
      "watched", {"--quiet", "--watch", "nan", "--watch", "batch_normalization", "--watch", "conv2d/kernel"}));
  EXPECT_TRUE(mentions(
      watched.err, {"training step 2\n", "  batch_normalization: f32[3,16,16,8] min -",
                    "  gradient of batch_normalization: f32[3,16,16,8]", "  gradient of conv2d/kernel: f32[3,3,2,8]"}));
  // Batch norm starts with a shift of zero, and this value exists in no register of the fused program.
  EXPECT_NEAR(number_after(watched.err, " mean "), 0, 1e-5);

  const std::string forward = succeeds(two_steps("forward", {"--trace", "forward"})).err;
  const std::string backward = succeeds(two_steps("backward", {"--trace", "backward"})).err;
  EXPECT_TRUE(mentions(forward, {"'fine'", "'coarse', forward: "}));
  EXPECT_TRUE(mentions(backward, {"'coarse', backward: "}));
  EXPECT_FALSE(mentions(forward, {", backward: "}));
  EXPECT_FALSE(mentions(backward, {", forward: "}));
  for (const char* run : {"watched", "forward", "backward"}) EXPECT_TRUE(model_of(run) == model_of("plain")) << run;
  EXPECT_EQ(testing::contents_of(folder / "watched/config.yaml"), testing::contents_of(folder / "plain/config.yaml"));
}

TEST_F(Debugging, SlipsAreRefusedBeforeTheRunStarts) {
  EXPECT_TRUE(refuses(two_steps("run", {"--watch", "corse"}), 1, {"did you mean 'coarse'"}));
  EXPECT_TRUE(refuses(two_steps("run", {"--trace", "sideways"}), 2, {"forward, backward"}));
  EXPECT_TRUE(refuses({"data", "data.yaml", "--step"}, 2, {"--assemble"}));
}

TEST_F(Debugging, ThePromptStepsContinuesAndPrints) {
  Terminal terminal(folder.path(), two_steps("stepped", {"--step"}));
  EXPECT_TRUE(mentions(terminal.read(),
                       {"training step 1\n", "sample 2: ", ".tif at row ", "images: f32[3,16,16,2]", "(delta) "}));
  EXPECT_TRUE(mentions(terminal.type("step 3\n"), {"       2  ", "=>     3  "}));
  EXPECT_TRUE(mentions(terminal.type("continue coarse\n"), {"=>", " exec ", "'coarse'", "forward"}));
  const std::string stepped = terminal.type("s\n");
  EXPECT_TRUE(mentions(stepped, {": f32[3,16,16,8] min 0 "}));

  // The register of the real program and the layer's value are the same thing, reached in two ways.
  const size_t name = stepped.find(" exec ") + 6;
  const std::string in_register =
      terminal.type("print " + stepped.substr(name, stepped.find(' ', name) - name) + " 1,5,7\n");
  const std::string by_name = terminal.type("print coarse 1,5,7\n");
  EXPECT_TRUE(mentions(by_name, {"[1,5,7,0:] = "}));
  EXPECT_EQ(in_register.substr(in_register.find("f32")), by_name.substr(by_name.find("f32")));

  // Raising all logits alike changes no probability, so the gradients of the last bias sum to zero.
  std::istringstream gradients(terminal.type("gradient conv2d_1/bias\n"));
  gradients.ignore(1000, '=');
  double first = 0;
  double second = 0;
  gradients >> first >> second;
  EXPECT_GT(std::abs(first), 1e-3);
  EXPECT_NEAR(first + second, 0, 1e-4);

  EXPECT_TRUE(mentions(terminal.type("print corse\n"), {"did you mean 'coarse'", "(delta) "}));
  EXPECT_TRUE(mentions(terminal.type("print coarse 3\n"), {"no index into"}));
  EXPECT_TRUE(mentions(terminal.type("gradient input\n"), {"no gradient"}));
  EXPECT_TRUE(mentions(terminal.type("jump\n"), {"unknown command"}));
  EXPECT_TRUE(mentions(terminal.type("\n"), {"training step 2\n", "(delta) "}));
  EXPECT_TRUE(mentions(terminal.type("run\n"), {"Model: "}));
  EXPECT_EQ(terminal.wait(), 0);
  succeeds(two_steps("plain"));
  EXPECT_TRUE(model_of("stepped") == model_of("plain"));
}

TEST_F(Debugging, LeavingThePromptSavesAWholeStep) {
  for (const auto& [run, keys] : {std::pair{"quit", "quit\n"}, std::pair{"control-c", "\x03"}}) {
    Terminal terminal(folder.path(), two_steps(run, {"--step"}));
    terminal.read();
    terminal.type("continue coarse\n");
    EXPECT_TRUE(mentions(terminal.type(keys), {"Training cancelled.", "after 1 step"}));
    EXPECT_EQ(terminal.wait(), 130);
  }
  EXPECT_TRUE(model_of("quit") == model_of("control-c"));
  EXPECT_TRUE(mentions(succeeds(two_steps("no-input", {"--step"})).err, {"no more input"}));
}

TEST_F(Debugging, ColourIsForTerminalsThatWantIt) {
  EXPECT_TRUE(mentions(Terminal(folder.path(), {"train", "absent.yaml"}).read(), {"\033[1;31merror:"}));
  EXPECT_FALSE(mentions(Terminal(folder.path(), {"train", "absent.yaml", "--no-color"}).read(), {"\033["}));
}

TEST_F(Debugging, VerbosityShowsDecisionsAndThenTheCompilersChoices) {
  const std::string verbose = succeeds(two_steps("v", {"-v"})).err;
  EXPECT_TRUE(mentions(verbose, {"read the config small.yaml", "planned train.loss: [cross_entropy, soft_dice]",
                                 "compiled a program of "}));
  EXPECT_FALSE(mentions(verbose, {"after fusion"}));
  EXPECT_TRUE(mentions(succeeds(two_steps("vv", {"-vv"})).err, {"after fusion", "algorithm=direct"}));
  EXPECT_TRUE(mentions(succeeds({"--version"}).out, {"backends:  cpu (", "GDAL 3.", "Highway 1.", "yaml-cpp 0."}));
}

}  // namespace
}  // namespace delta
