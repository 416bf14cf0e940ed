// Outputs whose names are taken meanwhile, and what dead processes leave.
#include "base/files/atomic_file.h"

#include <chrono>

#include "tests/support/checks.h"

namespace delta {
namespace {

namespace fs = std::filesystem;
using testing::contents_of;
using testing::fails_with;

class TakenName : public ::testing::Test {
 protected:
  testing::ScratchFolder folder;
  fs::path model = folder / "m.delta";
};

TEST_F(TakenName, LeavesTheNewcomerAndKeepsTheWorkUnderAFreeName) {
  check_output(model, false);
  folder.write("m.delta", "theirs");
  folder.write("m.kept-1.delta", "earlier");
  EXPECT_TRUE(fails_with([&] { write_file(model, "ours"); }, {"not replaced", "m.kept-2.delta"}));
  EXPECT_EQ(contents_of(model), "theirs");
  EXPECT_EQ(contents_of(folder / "m.kept-1.delta"), "earlier");
  EXPECT_EQ(contents_of(folder / "m.kept-2.delta"), "ours");
}

TEST_F(TakenName, IsNoConflictWithTheSameBytesOrWithOverwrite) {
  check_output(model, false);
  folder.write("m.delta", "ours");
  write_file(model, "ours");
  check_output(model, true);
  folder.write("m.delta", "theirs");
  write_file(model, "newer");
  EXPECT_EQ(contents_of(model), "newer");
  EXPECT_FALSE(fs::exists(folder / "m.kept-1.delta"));
}

TEST_F(TakenName, IsNotThatOfAGuardedFileWhichStaysAsItWas) {
  guard_output(folder.write("m.delta", "old"));
  write_file(model, "new");
  EXPECT_EQ(contents_of(model), "new");
}

TEST(UnfinishedFiles, OfAnotherMachineAreRemovedOnlyWhenOld) {
  const testing::ScratchFolder folder;
  const fs::path recent = folder.write(".delta-elsewhere-1.0.partial", "");
  const fs::path old = folder.write(".delta-elsewhere-2.0.partial", "");
  fs::last_write_time(old, fs::last_write_time(old) - std::chrono::hours(2));
  write_file(folder / "map.tif", "");
  EXPECT_TRUE(fs::exists(recent));
  EXPECT_FALSE(fs::exists(old));
}

}  // namespace
}  // namespace delta
