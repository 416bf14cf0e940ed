// The real program on the CUDA double.
#include "tests/subcommands/double_workspace.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

class Devices : public DoubleWorkspace {
 protected:
  Outcome train(const std::string& run, int steps, Words more = {}) const {
    more.insert(more.end(), {"--output-dir", run, "--set", "train.total_steps=" + std::to_string(steps)});
    return succeeds(small_run(more));
  }
};

TEST_F(Devices, AreListedWithThePrecisionThatEachWouldGet) {
  has_devices("61 75 90");
  EXPECT_TRUE(mentions(succeeds({"devices"}).out, {"CPU (", "cannot be used: this build needs compute capability 7.0",
                                                   "float16, since the compute capability is 7.5", "bfloat16"}));
  EXPECT_TRUE(mentions(succeeds({"devices", "--json"}).out, {"\"compute_capability\":\"9.0\""}));
}

TEST_F(Devices, TrainAndClassifyAsTheCpuDoesAfterOneSelfTest) {
  EXPECT_TRUE(mentions(train("device", 6, {"--disable-mixed-precision"}).err,
                       {"in float32, since mixed precision is disabled", "Testing"}));
  EXPECT_FALSE(mentions(train("cpu", 6, {"--gpus", "0"}).err, {"test double"}));
  EXPECT_NEAR(metrics("device", "val_loss").back(), metrics("cpu", "val_loss").back(), 1e-3);

  const Words classify = {"classify", "cpu",   "other/image.tif",         "--tile-size",
                          "8",        "--set", "train.precision=float32", "-o"};
  const auto with = [&](Words words, const Words& more) {
    return words.insert(words.end(), more.begin(), more.end()), words;
  };
  EXPECT_FALSE(mentions(succeeds(with(classify, {"device.tif"})).err, {"Testing"}));
  succeeds(with(classify, {"cpu.tif", "--gpus", "0"}));
  EXPECT_EQ(read_band(folder / "device.tif"), read_band(folder / "cpu.tif"));
}

TEST_F(Devices, SeveralShareTheBatchesAndTheWindows) {
  has_devices("80 61 90 80");
#ifndef DELTA_HAS_NCCL
  GTEST_SKIP() << "this build has no NCCL";
#endif
  const Outcome shared = train("three", 6, {"--disable-mixed-precision", "--batch-size", "5"});
  EXPECT_TRUE(mentions(shared.err, {"Computing on GPU 0 (test double), GPU 2 (test double), GPU 3 (test double)"}));
  train("cpu", 6, {"--gpus", "0", "--batch-size", "5"});
  for (const char* figure : {"loss", "val_loss"}) {
    EXPECT_NEAR(metrics("three", figure).back(), metrics("cpu", figure).back(), 1e-3) << figure;
  }
  EXPECT_TRUE(mentions(train("idle", 2, {"--batch-size", "2"}).err, {"leaves 1 of the 3 devices idle"}));
  // The step's graphs are alive when a validation is cut short.
  EXPECT_TRUE(mentions(train("stopped", 100000, {"--stop-after", "2s", "--set", "train.validation.every_steps=1"}).err,
                       {"The run is saved"}));
  EXPECT_TRUE(mentions(train("watched", 1, {"--watch", "nan"}).err, {"Only the first GPU"}));

  for (const char* gpus : {"0", "2"}) {
    succeeds({"classify", "cpu", "other/image.tif", "--tile-size", "8", "--set", "train.precision=float32", "--gpus",
              gpus, "-o", gpus + std::string(".tif")});
  }
  EXPECT_EQ(read_band(folder / "2.tif"), read_band(folder / "0.tif"));
}

TEST_F(Devices, LearnInEitherMixedPrecision) {
  for (const auto& [capability, name] : {std::pair{"75", "in float16"}, {"80", "in bfloat16"}}) {
    has_devices(capability);
    EXPECT_TRUE(mentions(train(capability, 250).err, {name}));
    EXPECT_GT(metrics(capability, "val_accuracy").back(), 0.85) << name;
  }
}

TEST_F(Devices, OneThatCannotBeUsedMeansTheCpuUnlessItIsAskedFor) {
  has_devices("61");
  EXPECT_TRUE(mentions(train("run", 1).err, {"cannot be used", "computing on the CPU"}));
  EXPECT_TRUE(refuses(small_run({"--gpus", "1"}), 1, {"asks for 1 GPU", "--gpus 0"}));
  EXPECT_TRUE(refuses_setting("train.precision=float16", {"no GPU is in use"}));
  fs::remove(installed / "lib/libdelta_cuda.so");
  EXPECT_TRUE(mentions(succeeds({"devices"}).err, {"no CUDA module"}));
}

TEST_F(Devices, ABatchBeyondTheDevicesMemoryIsRefusedBeforehand) {
  setenv("DELTA_DOUBLE_MEGABYTES", "60", 1);
  EXPECT_TRUE(
      refuses(small_run({"--batch-size", "2000"}), 1, {"of the GPU's memory", "the largest batch that fits is"}));
}

TEST_F(Devices, TilesFitASmallDeviceAndOneThatCannotIsRefusedBeforehand) {
  train("run", 1);
  write_pair(folder / "large.tif", folder / "large_label.tif", 600, 600);
  setenv("DELTA_DOUBLE_MEGABYTES", "80", 1);
  EXPECT_TRUE(
      refuses({"classify", "run", "large.tif", "--tile-size", "600"}, 1, {"of the GPU's memory", "--tile-size"}));
  succeeds({"classify", "run", "large.tif"});
  write_pair(folder / "small.tif", folder / "small_label.tif", 250, 250);
  setenv("DELTA_DOUBLE_MEGABYTES", "68", 1);
  succeeds({"classify", "run", "small.tif"});
  setenv("DELTA_DOUBLE_MEGABYTES", "16", 1);
  EXPECT_TRUE(refuses({"classify", "run", "small.tif", "--overwrite"}, 1, {"cannot start", "CUDA_VISIBLE_DEVICES"}));
}

}  // namespace
}  // namespace delta::testing
