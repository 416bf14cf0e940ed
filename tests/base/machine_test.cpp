#include "base/system/machine.h"

#include "tests/support/checks.h"

namespace delta::testing {
namespace {

TEST(ControlGroups, SharedMemoryIsTakenAndFileCacheIsFree) {
  const ScratchFolder groups;
  groups.write("v2/memory.max", "1000\n");
  groups.write("v2/memory.stat", "anon 100\nfile 700\nshmem 300\nshmem_thp 7\n");
  EXPECT_EQ(memory_left_in(groups / "v2"), 600);
  groups.write("v1/memory.limit_in_bytes", "1000\n");
  groups.write("v1/memory.stat", "rss 1\nshmem 2\ntotal_cache 700\ntotal_rss 100\ntotal_shmem 300\n");
  EXPECT_EQ(memory_left_in(groups / "v1"), 600);
  groups.write("v2/memory.max", "max\n");
  EXPECT_EQ(memory_left_in(groups / "v2"), std::nullopt);
}

}  // namespace
}  // namespace delta::testing
