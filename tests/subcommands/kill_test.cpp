// Training that is killed, through the real program. DELTA_TEST_KILLS asks for more kills than usual.
#include <poll.h>
#include <sys/inotify.h>

#include <chrono>
#include <random>
#include <thread>

#include "base/files/atomic_file.h"
#include "tests/subcommands/eventful_run.h"

namespace delta {
namespace {

namespace fs = std::filesystem;
using testing::contents_of;
using testing::mentions;
using testing::Outcome;
using testing::RunningProgram;

using Kills = testing::EventfulRun;

bool has_unfinished_file(const fs::path& folder) {
  return fs::exists(folder) && std::ranges::any_of(testing::names_in(folder), is_unfinished_file);
}

pid_t child_of(pid_t parent) {
  const std::string pid = std::to_string(parent);
  return std::atoi(contents_of("/proc/" + pid + "/task/" + pid + "/children").c_str());
}

TEST_F(Kills, AtAnyMomentLeaveTheModelAndTheMetricsAsTheyWouldHaveBeen) {
  const char* asked = std::getenv("DELTA_TEST_KILLS");
  const int wanted = asked != nullptr ? std::atoi(asked) : 30;
  const auto began = std::chrono::steady_clock::now();
  ASSERT_TRUE(
      mentions(succeeds(eventful("calm", {"-v"})).err, {"lowering the learning rate", "is frozen", "Stopping after"}));
  const auto whole_run = std::chrono::steady_clock::now() - began;

  std::mt19937 random(5);
  int kills = 0;
  int kills_in_writes = 0;
  for (int round = 0; kills < wanted || kills_in_writes < wanted / 10; ++round) {
    ASSERT_LT(round, 10 * wanted);
    const std::string run = "run" + std::to_string(round);
    Outcome outcome;
    while (outcome.status == -1) {
      const std::string threads = std::to_string(1 + random() % 3);
      RunningProgram program(folder.path(), eventful(run, {"--resume", "--threads", threads, "-o", run + ".delta"}));
      // Starting takes much of a run as short as this, so most kills wait for the plan.
      const unsigned kind = random() % 4;
      if (kind > 0) program.wait_for("Plan:");
      std::this_thread::sleep_for(whole_run * (random() % 1000) / (kind > 0 ? 6000 : 2000));
      pollfd events{kind == 1 ? inotify_init1(IN_CLOEXEC) : -1, POLLIN, 0};
      if (inotify_add_watch(events.fd, (folder / run / "checkpoints").c_str(), IN_CREATE) >= 0) poll(&events, 1, 100);
      program.send(SIGKILL);
      close(events.fd);
      outcome = program.finish();
      ASSERT_EQ(outcome.err.find("warning: cannot load"), std::string::npos) << outcome.err;
      kills += outcome.status == -1 ? 1 : 0;
      kills_in_writes += kind == 1 && has_unfinished_file(folder / run / "checkpoints") ? 1 : 0;
    }
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    ASSERT_TRUE(are_equal(run, "calm"));
    ASSERT_TRUE(contents_of(folder / (run + ".delta")) == model_of("calm"));
    EXPECT_FALSE(has_unfinished_file(folder / run) || has_unfinished_file(folder / run / "checkpoints"));
  }
  std::cout << kills << " kills, of which " << kills_in_writes << " left a checkpoint half written\n";
}

TEST_F(Kills, AfterTheLastStepLeaveNothingUnfinishedOnceResumed) {
  const testing::Words words = small_run({"--steps", "2", "--resume", "--output-dir", "run"});
  succeeds(words);
  folder.write("run/.delta-7-0.partial", "");
  ASSERT_TRUE(has_unfinished_file(folder / "run"));
  EXPECT_TRUE(mentions(succeeds(words).err, {"has finished"}));
  EXPECT_FALSE(has_unfinished_file(folder / "run"));
}

TEST_F(Kills, AreMadeGoodByTheMonitor) {
  const testing::Words longer = {"--steps", "60", "--set", "train.checkpoint.every_steps=20"};
  succeeds(eventful("calm", longer));
  // Without --output-dir, so that the monitor has to be told the folder.
  RunningProgram monitor(folder.path(), small_run({"events.yaml", "--monitor", "-v", "--set", "settings.log=run.csv",
                                                   longer[0], longer[1], longer[2], longer[3]}));
  // More than it bears without progress.
  for (const auto& [step, signal] : {std::pair("040", SIGKILL), {"140", SIGSEGV}, {"240", SIGTERM}, {"340", SIGABRT}}) {
    ASSERT_TRUE(monitor.wait_for(std::string("step-00000") + step));
    ASSERT_GT(child_of(monitor.id()), 0);
    kill(child_of(monitor.id()), signal);
  }
  const Outcome outcome = monitor.finish();
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(mentions(outcome.err, {"signal 9 (Killed); starting it again", "Resuming after step"}));
  ASSERT_EQ(testing::names_in(folder / "runs").size(), 1u);
  fs::rename(folder / "runs" / testing::names_in(folder / "runs")[0], folder / "run");
  EXPECT_TRUE(are_equal("run", "calm"));
}

TEST_F(Kills, OfTheMonitorLetItsChildSave) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const std::string run = std::to_string(signal);
    RunningProgram monitor(folder.path(), small_run({"--monitor", "-v", "--epochs", "1000000", "--output-dir", run}));
    ASSERT_TRUE(monitor.wait_for("epoch 1,"));
    // A terminal sends it to both, and the monitor then passes it on as well.
    if (signal == SIGINT) kill(child_of(monitor.id()), signal);
    monitor.send(signal);
    EXPECT_EQ(monitor.finish().status, 128 + signal);
    EXPECT_EQ(record_of(run)["status"].text(), "interrupted");
  }
  EXPECT_TRUE(refuses({"--monitor", "train", "absent.yaml"}, 1, {"absent.yaml"}));
}

}  // namespace
}  // namespace delta
