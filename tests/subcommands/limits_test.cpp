// The program under the limits that a shell or a scheduler sets.
#include <sched.h>
#include <sys/resource.h>

#include "tests/subcommands/workspace.h"

namespace delta::testing {
namespace {

class Limits : public Workspace {
 protected:
  // The limit is inherited, and this process is under it only while it starts the program.
  Outcome run_within(rlim_t megabytes, const Words& words) const {
    rlimit before{};
    getrlimit(RLIMIT_AS, &before);
    const rlimit small{megabytes << 20, before.rlim_max};
    setrlimit(RLIMIT_AS, &small);
    RunningProgram program(folder.path(), words);
    setrlimit(RLIMIT_AS, &before);
    return program.finish();
  }
};

TEST_F(Limits, ThreadsFollowTheAffinityMask) {
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  succeeds(small_run({"--epochs", "1", "--output-dir", "run"}));
  sched_setaffinity(0, sizeof before, &before);
  EXPECT_TRUE(mentions(contents_of(folder / "run/run.json"), {"1 thread)"}));
}

TEST_F(Limits, TheBatchThatIsAdvisedFitsAndSoDoesALargeScene) {
#ifdef DELTA_SANITIZED
  GTEST_SKIP() << "a sanitizer reserves terabytes of addresses";
#endif
  constexpr rlim_t kMegabytes = 700;
  const auto train = [&](const std::string& batch) {
    return run_within(kMegabytes, small_run({"--set", "io.tile_size=128", "--set", "train.total_steps=2", "--threads",
                                             "8", "--batch-size", batch, "--output-dir", "run"}));
  };
  const std::string advice = "the largest batch that fits is ";
  const std::string refusal = train("100000").err;
  ASSERT_TRUE(mentions(refusal, {advice}));
  const Outcome training = train(std::to_string(std::stoi(refusal.substr(refusal.find(advice) + advice.size()))));
  ASSERT_EQ(training.status, 0) << training.err;

  write_raster(folder / "large.tif", {.rows = 3000, .columns = 3000, .bands = 2, .type = GDT_UInt16});
  const Outcome mapping =
      run_within(kMegabytes - 200, {"classify", "run", "large.tif", "-o", "map.tif", "--threads", "8"});
  EXPECT_EQ(mapping.status, 0) << mapping.err;
}

}  // namespace
}  // namespace delta::testing
