#include "tests/runs/tracking/tracked_workspace.h"

namespace delta::testing {
namespace {

class TensorBoard : public TrackedWorkspace {
 protected:
  void SetUp() override {
    if (tracking_tools().empty()) GTEST_SKIP() << kNoTools;
    TrackedWorkspace::SetUp();
  }
};

TEST_F(TensorBoard, ReadsTheEventsInTheRunFolder) {
  succeeds(short_run("run") + Words{"--set", "tensorboard={enabled: true, dir: default}"});
  expect_mirrored(read_back("tensorboard run/tensorboard"), "run");
  EXPECT_FALSE(mentions(contents_of(folder / "run/config.yaml"), {"/default"}));
}

TEST_F(TensorBoard, FindsAnExtendedRunOnceInASharedFolder) {
  succeeds(short_run("off") + Words{"--set", "tensorboard={enabled: false, dir: boards}"});
  EXPECT_FALSE(std::filesystem::exists(folder / "boards"));
  const Words tracked = short_run("run") + Words{"--set", "tensorboard.dir=boards"};
  succeeds(tracked);
  succeeds(tracked + Words{"--resume", "--epochs", "3"});
  ASSERT_EQ(recorded_step("run"), 12);
  expect_mirrored(read_back("tensorboard boards"), "run");
}

}  // namespace
}  // namespace delta::testing
