// Ranks of a real MPI, each on a device of the CUDA double.
#include "tests/subcommands/double_workspace.h"
#include "tests/subcommands/launcher.h"

namespace delta::testing {
namespace {

using RankDevices = DoubleWorkspace;

TEST_F(RankDevices, AreAssignedByLocalRankAndSumThroughNccl) {
  std::filesystem::create_symlink(DELTA_MPI_MODULE, installed / "lib/libdelta_mpi.so");
  const auto command = [](const char* run, const char* flag) {
    return small_run({"--output-dir", run, "--set", "train.total_steps=4", flag});
  };
  has_devices("80 75");
  EXPECT_TRUE(mentions(run_on_ranks(folder, 2, command("mixed", "--gpus=-1")).err, {"in float16"}));
  succeeds(command("cpu", "--gpus=0"));
  EXPECT_NEAR(metrics("mixed", "val_loss").back(), metrics("cpu", "val_loss").back(), 0.01);
  EXPECT_TRUE(mentions(run_on_ranks(folder, 3, command("crowded", "--gpus=-1"), 1).err,
                       {"the 3 ranks have only 2 GPUs", "one rank for each GPU"}));
}

}  // namespace
}  // namespace delta::testing
