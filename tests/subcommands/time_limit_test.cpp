// What --time-limit records, through the real program. How well it keeps time is for pacer_test and a benchmark.
#include "config/yaml.h"
#include "tests/subcommands/joined_words.h"
#include "tests/subcommands/workspace.h"

namespace delta {
namespace {

namespace fs = std::filesystem;
using testing::contents_of;
using testing::mentions;
using testing::names_in;
using testing::Outcome;
using testing::Words;
using testing::operator+;  // NOLINT(misc-unused-using-decls): the check misses operators

class TimeLimit : public testing::Workspace {
 protected:
  // A busy machine may need a longer limit than a quiet one. Gives the command that had enough.
  Words train_briefly(const std::string& run, const std::function<void(const Words&)>& before = {}) const {
    for (int seconds = 1;; seconds *= 2) {
      fs::remove_all(folder / run);
      const Words words =
          small_run({"--time-limit", std::to_string(seconds), "--resume", run, "--set", "train.checkpoint.keep=100"});
      if (before) before(words);
      const Outcome outcome = testing::run_delta(folder.path(), words);
      if (outcome.status != 0 && seconds < 60 && mentions(outcome.err, {"too short"})) continue;
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      return words;
    }
  }

  config::Value saved(const std::string& run) const {
    return config::read_yaml_file(folder / run / "config.yaml").at("train");
  }

  void expect_same(const std::string& run, const std::string& other) const {
    EXPECT_TRUE(model_of(run) == model_of(other));
    EXPECT_EQ(contents_of(folder / run / "metrics.csv"), contents_of(folder / other / "metrics.csv"));
  }

  // Leaves the first checkpoint, which is from before any step was timed.
  void lose_progress(const std::string& run) const {
    for (const std::string& name : names_in(folder / run / "checkpoints")) {
      if (name != "step-00000001.delta") fs::remove(folder / run / "checkpoints" / name);
    }
    std::string record = contents_of(folder / run / "run.json");
    folder.write(run + "/run.json", record.replace(record.find("\"finished\""), 10, "\"running\""));
    fs::remove(folder / run / "model.delta");
  }
};

TEST_F(TimeLimit, TheSavedConfigRepeatsTheRun) {
  train_briefly("first");
  const config::Value train = saved("first");
  EXPECT_EQ(train.at("total_steps").number(), metrics("first", "step").back());
  EXPECT_TRUE(train.at("time_limit").is_null());
  EXPECT_GT(train.at("pacing").items().size(), 1);
  EXPECT_LT(metrics("first", "learning_rate").back(), 0.003 / 20);
  succeeds({"train", "first/config.yaml", "--output-dir", "second"});
  expect_same("first", "second");
  EXPECT_EQ(contents_of(folder / "first/config.yaml"), contents_of(folder / "second/config.yaml"));
}

TEST_F(TimeLimit, AnEarlyCheckpointFollowsWhatWasDecidedAfterIt) {
  train_briefly("run");
  succeeds({"train", "--resume", "run/checkpoints/step-00000001.delta", "--output-dir", "branch"});
  expect_same("run", "branch");
  lose_progress("run");
  succeeds({"train", "--resume", "run"});
  expect_same("run", "branch");
}

TEST_F(TimeLimit, AStoppedRunKeepsItsLimitAndCanBeRepeated) {
  const Words timed = train_briefly("run", [&](const Words& words) {
    succeeds(words + Words{"--stop-after", "0.001s"});
    EXPECT_TRUE(refuses({"train", "--resume", "run", "--time-limit", "1h"}, 1, {"time limit cannot be changed"}));
  });
  succeeds({"train", "run/config.yaml", "--output-dir", "again"});
  expect_same("run", "again");
  EXPECT_TRUE(mentions(succeeds(timed).err, {"has finished"}));
}

TEST_F(TimeLimit, ALongerRunRaisesTheRateAgain) {
  train_briefly("run");
  const size_t rows = metrics("run", "step").size();
  const int64_t longer = 2 * saved("run").at("total_steps").integer();
  succeeds({"train", "--resume", "run", "--set", "train.total_steps=" + std::to_string(longer)});
  EXPECT_EQ(metrics("run", "step").back(), longer);
  EXPECT_GT(metrics("run", "learning_rate").at(rows), 0.003 / 20);
  EXPECT_TRUE(saved("run").at("pacing").is_null());
}

TEST_F(TimeLimit, ALengthThatIsGivenOnResumingReplacesIt) {
  succeeds(small_run({"--time-limit", "1h", "--epochs", "1", "--stop-after", "0.001s", "--output-dir", "run"}));
  succeeds({"train", "--resume", "run", "--epochs", "3", "--stop-after", "0.001s"});
  EXPECT_TRUE(saved("run").at("time_limit").is_null());
  EXPECT_EQ(saved("run").at("epochs").integer(), 3);
}

TEST_F(TimeLimit, OneThatTheSurveyUsesUpIsAnErrorAndLeavesNoModel) {
  const Outcome outcome = testing::run_delta(
      folder.path(), small_run({"--time-limit", "0.001s", "--output-dir", "run", "-o", "out.delta"}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"too short to learn anything", "use --time-limit "}));
  for (const char* name : {"out.delta", "run/model.delta", "run/checkpoints"}) EXPECT_FALSE(fs::exists(folder / name));
  succeeds({"train", "--resume", "run", "--time-limit", "1h", "--set", "train.total_steps=20"});
  EXPECT_EQ(metrics("run", "step").back(), 20);
}

}  // namespace
}  // namespace delta
