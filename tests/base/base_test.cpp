#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "base/files/atomic_file.h"
#include "base/rounding.h"
#include "base/wording.h"
#include "tests/support/checks.h"
#include "tests/support/sharing_threads.h"

namespace delta::testing {
namespace {

TEST(AtomicFile, LeavesTheOldFileAndNothingElseUnlessCommitted) {
  const ScratchFolder folder;
  folder.write("map.txt", "old");
  AtomicFile(folder / "map.txt").append("new");
  EXPECT_EQ(contents_of(folder / "map.txt"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  write_file(folder / "map.txt", "new");
  EXPECT_EQ(contents_of(folder / "map.txt"), "new");
}

TEST(CheckOutput, RefusesWhatCannotBeWrittenAndCreatesNothing) {
  const ScratchFolder folder;
  check_output(folder / "a/b/map.tif", false);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  const auto existing = folder.write("map.tif", "");
  check_output(existing, true);
  EXPECT_TRUE(fails_with([&] { check_output(existing, false); }, {"exists", "--overwrite"}));
  EXPECT_TRUE(fails_with([&] { check_output(folder.path(), true); }, {"a folder"}));
  EXPECT_TRUE(fails_with([&] { check_output(existing / "map.tif", true); }, {"Not a directory"}));
}

TEST(SharedWork, RunsEveryTaskOnceInEveryKernel) {
  const SharingThreads restored(1);
  std::vector<std::atomic<int>> runs(37);
  for (int job = 0; job < 500; ++job) share_out_among(5, 37, [&](int64_t task, int) { ++runs[task]; });
  for (const auto& count : runs) EXPECT_EQ(count, 500);
}

TEST(SharedWork, RethrowsTheLowestErrorOfAKernelAndGoesOn) {
  const auto failing = [](int64_t task, int) {
    if (task >= 4) throw Error("task " + std::to_string(task) + ".");
  };
  EXPECT_TRUE(fails_with([&] { share_out_among(3, 50, failing); }, {"task 4."}));
  EXPECT_NO_THROW(share_out_among(3, 4, failing));
}

TEST(SharedWork, GivesEachOfSeveralKernelsAtOnceItsOwnWorkers) {
  const SharingThreads threads(6);
  std::atomic<int> clashes = 0;
  share_out(3, [&](int64_t engine) {
    const int workers = 2 + static_cast<int>(engine);
    std::vector<std::atomic<int>> users(workers);
    for (int job = 0; job < 300; ++job) {
      share_out_among(workers, 9, [&](int64_t, int worker) {
        clashes += users.at(worker)++;
        std::this_thread::yield();
        --users[worker];
      });
    }
  });
  EXPECT_EQ(clashes, 0);
}

TEST(SharedWork, RunsEveryTaskOnceForSeveralCallersAndWithinTasks) {
  const SharingThreads threads(4);
  std::vector<std::atomic<int>> runs(7 * 11);
  const auto call = [&] {
    for (int job = 0; job < 100; ++job) {
      share_out(7, [&](int64_t outer) { share_out(11, [&](int64_t inner) { ++runs[outer * 11 + inner]; }); });
    }
  };
  std::thread other(call);
  call();
  other.join();
  for (const auto& count : runs) EXPECT_EQ(count, 200);
}

TEST(SharedWork, HasAllItsThreadsAtWorkAtOnce) {
  const SharingThreads threads(6);
  std::latch all_started(6);
  share_out(6, [&](int64_t) { all_started.arrive_and_wait(); });
}

TEST(SharedWork, RethrowsTheLowestTasksError) {
  const SharingThreads threads(3);
  const auto failing = [](int64_t first, int64_t end) {
    if (first >= 40) throw Error(std::to_string(first) + " to " + std::to_string(end) + ".");
  };
  EXPECT_TRUE(fails_with([&] { share_out_ranges(500, 10, failing); }, {"40 to 50."}));
  EXPECT_TRUE(fails_with([&] { share_out_ranges(43, 10, failing); }, {"40 to 43."}));
}

// It changes the process for good, so it comes after the others.
TEST(SharedWork, LeavesKernelsAllTheirThreadsWhileTasksWait) {
  const SharingThreads threads(3);
  expect_waiting_tasks();
  std::latch all_waiting(3);
  std::latch all_computing(3);
  const std::jthread reader([&] {
    share_out(3, [&](int64_t) {
      all_waiting.count_down();
      all_computing.wait();
    });
  });
  all_waiting.wait();
  share_out_among(3, 3, [&](int64_t, int) { all_computing.arrive_and_wait(); });
}

TEST(Log, KeepsControlCharactersFromTheTerminal) {
  const CapturedLog captured;
  log::note("a\033[2Jb");
  EXPECT_EQ(captured.text(), "a?[2Jb\n");
}

TEST(Rounding, GoesTheStatedWayBelowZero) {
  EXPECT_EQ(floor_div(-1, 4), -1);
  EXPECT_EQ(ceil_div(-5, 4), -1);
  EXPECT_EQ(round_up(5, 4), 8);
  EXPECT_EQ(round_down(-5, 4), -8);
}

TEST(Wording, FormatsFiguresForPeople) {
  EXPECT_EQ(format_bytes(1.5e9), "1.5 GB");
  EXPECT_EQ(format_duration(245), "4m 05s");
  EXPECT_EQ(format_count(-123456), "-123,456");
  EXPECT_EQ(count_of(1200, "class", "classes"), "1,200 classes");
}

TEST(Wording, SuggestsOnlyNamesThatAreClose) {
  EXPECT_EQ(suggest_name("eopchs", {"steps", "epochs"}), "did you mean 'epochs'?");
  EXPECT_EQ(suggest_name("conv2d", {"Conv2D", "Add"}), "did you mean 'Conv2D'?");
  EXPECT_EQ(suggest_name("banana", {"steps", "epochs"}), "use one of: steps, epochs");
}

TEST(Wording, SplitsAndReplaces) {
  EXPECT_EQ(split_text("a::b:", ':'), (std::vector<std::string>{"a", "", "b"}));
  EXPECT_TRUE(split_text("", ':').empty());
  EXPECT_EQ(replace_all("a{b{", "{", "{{"), "a{{b{{");
  EXPECT_EQ(replace_all("abc", "", "x"), "abc");
}

TEST(Wording, WalksUtf8AndSurvivesOtherBytes) {
  EXPECT_EQ(characters_of("a\xE2\x82\xAC\xE9z"), (std::vector<std::string_view>{"a", "\xE2\x82\xAC", "\xE9", "z"}));
  EXPECT_EQ(character_start("a\xE2\x82\xACz", 3), 1);
  EXPECT_EQ(character_start("a\xE2\x82\xACz", 4), 4);
  EXPECT_EQ(character_start("a", 9), 1);
  EXPECT_TRUE(is_utf8("a\xE2\x82\xAC"));
  for (const char* broken : {"caf\xE9", "\xC0\xAF", "\xED\xA0\x80"}) EXPECT_FALSE(is_utf8(broken)) << broken;
}

}  // namespace
}  // namespace delta::testing
