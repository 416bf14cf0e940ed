// The self-test at first use, in the real program, with a fault in the CUDA double.
#include "tests/subcommands/workspace.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

class FaultyDevice : public Workspace {
 protected:
  FaultyDevice() {
    for (const char* name : {"bin", "lib"}) fs::create_directory(installed / name);
    fs::copy_file(DELTA_PROGRAM, program_under_test() = installed / "bin/delta");
    for (const char* name : {"lib/libdelta_cuda.so", "lib/libcuda.so.1"})
      fs::create_symlink(DELTA_DOUBLE_MODULE, installed / name);
    setenv("LD_LIBRARY_PATH", (installed / "lib").c_str(), 1);
    setenv("XDG_CACHE_HOME", (installed / "cache").c_str(), 1);
    setenv("DELTA_DOUBLE_DEVICES", "80", 1);
    setenv("DELTA_DOUBLE_FAULT", "1", 1);
  }
  ~FaultyDevice() override {
    program_under_test() = DELTA_PROGRAM;
    unsetenv("DELTA_DOUBLE_FAULT");
  }

  static Words one_step(const std::string& run, Words more = {}) {
    more.insert(more.end(), {"--output-dir", run, "--set", "train.total_steps=1"});
    return small_run(more);
  }

  ScratchFolder installed;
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
