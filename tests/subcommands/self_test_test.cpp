// The self-test at first use, in the real program, with a fault in the CUDA double.
#include "tests/subcommands/double_workspace.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

class FaultyDevice : public DoubleWorkspace {
 protected:
  FaultyDevice() { setenv("DELTA_DOUBLE_FAULT", "1", 1); }

  static Words one_step(const std::string& run, Words more = {}) {
    more.insert(more.end(), {"--output-dir", run, "--set", "train.total_steps=1"});
    return small_run(more);
  }
};

TEST_F(FaultyDevice, StopsEveryCommandUntilItPassesItsSelfTest) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_TRUE(
        refuses(one_step("run"), 1, {"failed its self-test in conv_0_3x3_5_to_7: gradient of weight0", "--gpus 0"}));
  }
  EXPECT_FALSE(fs::exists(installed / "cache/delta/self-tests"));
  EXPECT_FALSE(mentions(succeeds(one_step("cpu", {"--gpus", "0"})).err, {"Testing"}));

  unsetenv("DELTA_DOUBLE_FAULT");
  EXPECT_TRUE(mentions(succeeds(one_step("mended")).err, {"Testing"}));
  EXPECT_EQ(names_in(installed / "cache/delta/self-tests").size(), 1U);
}

}  // namespace
}  // namespace delta::testing
