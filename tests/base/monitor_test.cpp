// The monitor, with a shell as its child.
#include "base/monitor.h"

#include "base/interrupt.h"
#include "tests/support/checks.h"

namespace delta {
namespace {

TEST(Monitor, GivesItsChildsStatusAndDoesNotRepeatAFailure) {
  const testing::ScratchFolder folder;
  EXPECT_EQ(monitor::run("/bin/sh", {"-c", "echo start >> $0; exit 7", folder / "starts"}), 7);
  EXPECT_EQ(testing::contents_of(folder / "starts"), "start\n");
}

TEST(Monitor, GivesUpOnCrashesWithoutProgress) {
  const testing::ScratchFolder folder;
  const testing::CapturedLog log;
  EXPECT_TRUE(testing::fails_with(
      [&] {
        monitor::run("/bin/sh", {"-c", "echo start >> $0; kill -KILL $$", folder / "starts"});
      },
      {"giving up", "3 times without progress", "signal 9"}));
  EXPECT_EQ(testing::contents_of(folder / "starts"), "start\nstart\nstart\n");
}

// In a process of its own, since an interrupt lasts.
TEST(Monitor, KillsAChildThatOutstaysAnInterrupt) {
  const auto run = [] {
    catch_signals();
    std::exit(monitor::run("/bin/sh", {"-c", "trap '' INT; kill -INT $PPID; exec sleep 1000"},
                           std::chrono::milliseconds(50)));
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(130), "killing the command");
}

}  // namespace
}  // namespace delta
