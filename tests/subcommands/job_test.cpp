// delta train as a cloud service starts it: with its flags and variables, perhaps twice.
#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/subcommands/workspace.h"

namespace delta::testing {
namespace {

using nlohmann::json;

constexpr const char* kTrial =
    R"({"cluster": {"chief": ["a:1"]}, "task": {"type": "chief", "index": 0, "trial": "7"}})";

class Jobs : public Workspace {
 protected:
  void TearDown() override {
    for (const std::string& name : variables_) unsetenv(name.c_str());
  }

  void set_variable(const std::string& name, const std::string& value) {
    variables_.push_back(name);
    setenv(name.c_str(), value.c_str(), 1);
  }

  // Six steps, with a validation after every second.
  static Words job(const Words& more) {
    Words words = {"train",
                   "small.yaml",
                   "--train_data_paths",
                   "images",
                   "--dataset.labels=labels",
                   "--eval_data_paths=other/image.tif",
                   "--train.validation.labels=other/label.tif",
                   "--train.epochs=3",
                   "--train.steps=2"};
    words.insert(words.end(), more.begin(), more.end());
    if (std::ranges::count(more, "--min_eval_frequency") == 0) words.emplace_back("--train.validation.every_steps=2");
    return words;
  }

  std::vector<json> reports() const {
    std::istringstream text(contents_of(folder / "tuning/metrics"));
    std::vector<json> lines;
    for (std::string line; std::getline(text, line);) lines.push_back(json::parse(line));
    return lines;
  }

  Words reported(const char* field) const {
    Words texts;
    for (const json& line : reports()) texts.push_back(line.at(field));
    return texts;
  }

 private:
  Words variables_;
};

TEST_F(Jobs, ATrialHasItsOwnFolderReportsEachEvaluationAndKeepsTheNewestExports) {
  set_variable("TF_CONFIG", kTrial);
  set_variable("CLOUD_ML_HP_METRIC_FILE", "tuning/metrics");
  succeeds(job({"--output_dir", "out", "--job-dir", "unused", "--exports_to_keep", "2", "--train.batch_size=2.0"}));

  EXPECT_TRUE(mentions(contents_of(folder / "out/7/config.yaml"), {"batch_size: 2"}));
  EXPECT_FALSE(std::filesystem::exists(folder / "unused"));
  ASSERT_EQ(reported("global_step"), (Words{"2", "4", "6"}));
  EXPECT_EQ(reported("trial"), (Words{"7", "7", "7"}));
  EXPECT_NEAR(reports()[0]["timestamp"].get<double>(), static_cast<double>(std::time(nullptr)), 600);
  const std::vector<double> scores = metrics("out/7", "val_mean_iou");
  EXPECT_NEAR(std::stod(reported("mean_iou")[1]), scores[1], 1e-6);
  EXPECT_NEAR(std::stod(reported("mean_iou")[2]), std::ranges::max(scores), 1e-6);

  const Words exports = names_in(folder / "out/7/export/Servo");
  ASSERT_EQ(exports.size(), 2);
  EXPECT_EQ(exports[0].size(), 10);
  EXPECT_EQ(model_of("out/7/export/Servo/" + exports[1]), model_of("out/7"));
  succeeds({"export", reported("checkpoint_path")[1], "step4/model.delta"});
  EXPECT_EQ(model_of("out/7/export/Servo/" + exports[0]), model_of("step4"));
}

TEST_F(Jobs, ARestartResumesAndNeitherItNorTheDelayChangesTheModel) {
  succeeds({"train", "small.yaml", "data.yaml", "--epochs", "3", "--steps", "2", "--set",
            "train.validation.every_steps=2", "--output-dir", "plain"});
  set_variable("CLOUD_ML_HP_METRIC_FILE", "tuning/metrics");
  const Words command = job({"--job-dir", "out", "--eval_delay_secs", "1000"});
  Words stopped = command;
  stopped.emplace_back("--stop-after=0.001s");
  succeeds(stopped);
  EXPECT_TRUE(mentions(succeeds(command).err, {"Resuming after step"}));
  EXPECT_EQ(model_of("out"), model_of("plain"));
  EXPECT_EQ(contents_of(folder / "out/metrics.csv"), contents_of(folder / "plain/metrics.csv"));
  EXPECT_EQ(reported("global_step"), Words{"6"});

  // The service may have lost the machine before it read the result.
  std::string old_lines;
  for (int line = 0; line < 100; ++line) old_lines += fmt::format("{{\"global_step\": \"old {}\"}}\n", line);
  folder.write("tuning/metrics", old_lines);
  EXPECT_TRUE(mentions(succeeds(command).err, {"has finished"}));
  const Words steps = reported("global_step");
  EXPECT_EQ(steps.size(), 100);
  EXPECT_EQ(steps.front() + ", " + steps.back(), "old 1, 6");
}

TEST_F(Jobs, TheLeastFrequencySpacesValidationsByWholeEpochs) {
  const auto validations = [&](const std::string& least) {
    succeeds(job({"--output_dir", least, "--min_eval_frequency", least, "--exports_to_keep=0", "--train.epochs=5",
                  "--train.callbacks=[{ReduceLROnPlateau: {}}]"}));
    EXPECT_FALSE(std::filesystem::exists(folder / least / "export"));
    return metrics(least, "val_loss").size();
  };
  EXPECT_EQ(validations("1"), 5);
  EXPECT_EQ(validations("3"), 3);
  EXPECT_EQ(validations("0"), 1);
}

TEST_F(Jobs, VertexFoldersHoldTheTrialAlready) {
  set_variable("CLUSTER_SPEC", R"({"cluster": {"workerpool0": ["a:1"]}, "task": {"trial": 3}})");
  set_variable("AIP_MODEL_DIR", "base/3/model/");
  set_variable("AIP_CHECKPOINT_DIR", "base/3/checkpoints/");
  set_variable("AIP_TENSORBOARD_LOG_DIR", "base/3/logs/");
  succeeds(job({}));
  EXPECT_EQ(model_of("base/3/model"), model_of("base/3/checkpoints"));
  EXPECT_EQ(names_in(folder / "base/3/logs").size(), 1);
  EXPECT_TRUE(mentions(succeeds(job({})).err, {"has finished"}));
  EXPECT_TRUE(mentions(succeeds(job({"--job-dir", "job/3/", "--overwrite"})).err, {"run folder is job/3/ "}));
}

TEST_F(Jobs, OneWithoutARunFolderIsWarnedThatItCannotRestart) {
  set_variable("AIP_MODEL_DIR", "model");
  EXPECT_TRUE(mentions(succeeds(job({})).err, {"has no run folder", "AIP_CHECKPOINT_DIR"}));
}

TEST_F(Jobs, ATrialOfAQuantityHoldsOutGroundAndReportsItsRmse) {
  write_pair(folder / "large.tif", folder / "heights.tif", 256, 320);
  set_variable("CLOUD_ML_HP_METRIC_FILE", "tuning/metrics");
  succeeds({"train", "small.yaml", "--train_data_paths", "large.tif", "--label", "heights.tif", "--quantity", "height",
            "--output_dir", "out", "--train.total_steps=3"});
  EXPECT_NEAR(std::stod(reported("rmse").at(0)), metrics("out", "val_rmse").at(0), 1e-3);
}

TEST_F(Jobs, WrongJobsFailBeforeAnyFileIsWritten) {
  const Words command = job({"--output_dir", "out"});
  set_variable("TF_CONFIG", R"({"cluster": {"chief": ["a:1"], "worker": ["b:1", "c:1"]}, "task": {"type": "worker"}})");
  EXPECT_TRUE(refuses(command, 1, {"TF_CONFIG lists 3 tasks", "mpirun"}));
  set_variable("TF_CONFIG", "{cluster");
  EXPECT_TRUE(refuses(command, 1, {"TF_CONFIG cannot be read"}));
  set_variable("TF_CONFIG", R"({"task": {"trial": "../7"}})");
  EXPECT_TRUE(refuses(command, 1, {"cannot be a folder's name"}));
  set_variable("TF_CONFIG", kTrial);
  set_variable("CLOUD_ML_HP_METRIC_FILE", "tuning/metrics");
  EXPECT_TRUE(refuses(job({"--output_dir", "out", "--job.metric=rmse"}), 1, {"no figure 'rmse'", "mean_iou"}));
  set_variable("CLOUD_ML_HP_METRIC_TAG", "score");
  EXPECT_TRUE(refuses(command, 1, {"asks for 'score'", "job.metric"}));
  EXPECT_TRUE(refuses(job({"--train.bach_size=2"}), 1, {"did you mean 'batch_size'"}));
  EXPECT_TRUE(refuses(job({"--train.validation.min_steps=3"}), 1, {"more often than"}));
}

}  // namespace
}  // namespace delta::testing
