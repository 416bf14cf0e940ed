// Replays the fuzzers' seeds, and each input that has ever crashed one.
#include "tests/fuzz/targets.h"
#include "tests/support/checks.h"

namespace delta::fuzz {
namespace {

TEST(FuzzTargets, GetThroughTheirParsersWithSomeSeed) {
  for (const Target& target : all_targets()) {
    int accepted = 0;
    for (const std::string& seed : target.seeds()) accepted += accepts(target, seed) ? 1 : 0;
    EXPECT_GT(accepted, 0) << target.name;
  }
}

TEST(FuzzTargets, ReadOrRefuseEachKeptInput) {
  size_t replayed = 0;
  for (const Target& target : all_targets()) {
    for (const std::filesystem::path& file : files_in("tests/fuzz/inputs/" + target.name)) {
      EXPECT_NO_THROW(accepts(target, testing::contents_of(file))) << file;
      ++replayed;
    }
  }
  EXPECT_GT(replayed, 0U);
}

}  // namespace
}  // namespace delta::fuzz
