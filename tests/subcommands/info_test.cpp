#include "config/json.h"
#include "tests/subcommands/workspace.h"

namespace delta::testing {
namespace {

using config::Value;

class Info : public Workspace {
 protected:
  void train(const std::string& run, Words more = {}) const {
    more.insert(more.end(), {"--output-dir", run, "--epochs", "1", "--steps", "4"});
    succeeds(small_run(more));
  }

  Value json_of(Words words) const {
    words.emplace_back("--json");
    return config::parse_json(succeeds(words).out);
  }
};

TEST_F(Info, DescribesARunWithTheScoresThatTestGives) {
  train("run");
  Value run = json_of({"info", "run"});
  Value scores = json_of({"test", "run", "data.yaml"});
  EXPECT_EQ(run["status"], Value("finished"));
  EXPECT_EQ(run["step"], Value(4));
  EXPECT_EQ(run["data"]["training"]["pixels"], Value(52 * 45 + 11 * 37));
  EXPECT_EQ(run["test"]["pixels"], Value(47 * 29));
  EXPECT_EQ(run["test"]["confusion"], scores["confusion"]);
  EXPECT_TRUE(run["resume"].is_null());
  EXPECT_TRUE(mentions(succeeds({"info", "run"}).out,
                       {"finished", "step 4,", "2,747 pixels in 2 scenes", "run/report.html", "On the test data"}));

  const std::string checkpoint = run["checkpoints"].items().at(0)["path"].text();
  for (const std::string& model : {std::string("run/model.delta"), checkpoint}) {
    // 144 + 32 + 264 + 34, in the layers' order.
    EXPECT_TRUE(mentions(succeeds({"info", model}).out, {"474 parameters", "2 bands", "2 classes", "\n80 "}));
    EXPECT_EQ(json_of({"info", model})["parameters"], Value(474));
  }
}

TEST_F(Info, TrainPrintsTheSameJsonForARunAndAListForFolds) {
  const Words words = small_run({"--output-dir", "run", "--epochs", "1", "--steps", "4", "--resume"});
  Value run = json_of(words);
  EXPECT_EQ(run["model"], Value("run/model.delta"));
  EXPECT_EQ(run, json_of({"info", "run"}));
  EXPECT_EQ(run, json_of(words));

  write_pair(folder / "wide.tif", folder / "wide_labels.tif", 200, 200);
  Value folds = json_of({"train", "small.yaml", "--image", "wide.tif", "--label", "wide_labels.tif", "--folds", "2",
                         "--output-dir", "cv", "--epochs", "1", "--steps", "2"});
  EXPECT_EQ(folds, Value::list({json_of({"info", "cv/fold-1"}), json_of({"info", "cv/fold-2"})}));
}

TEST_F(Info, EveryCommandSaysOfAMissingFileThatItDoesNotExistAndNamesTheNearest) {
  train("first");
  std::filesystem::copy(folder / "first/model.delta", folder / "crops.delta");
  const std::vector<std::pair<Words, std::string>> cases = {{{"train", "date.yaml"}, "data.yaml"},
                                                            {small_run({"--init", "crop.delta"}), "crops.delta"},
                                                            {small_run({"--params-from", "frist"}), "first"},
                                                            {{"classify", "crop.delta", "images"}, "crops.delta"},
                                                            {{"classify", "crops.delta", "imagess"}, "images"},
                                                            {{"test", "crop.delta", "data.yaml"}, "crops.delta"},
                                                            {{"export", "crop.delta", "m.onnx"}, "crops.delta"},
                                                            {{"info", "crop.delta"}, "crops.delta"}};
  for (const auto& [words, nearest] : cases)
    EXPECT_TRUE(refuses(words, 1, {"' does not exist", "did you mean '" + nearest + "'?"})) << words[0];
}

TEST_F(Info, ComparesTheRunsOfAFolderByWhatAffectsTheirResult) {
  train("runs/z", {"--seed", "11", "--set", "train.log_every_steps=2"});
  EXPECT_EQ(json_of({"info"}).items().size(), 1U);
  train("runs/a", {"--seed", "22"});
  folder.write("runs/notes.txt", "not a run");
  Value runs = json_of({"info", "runs"});
  ASSERT_EQ(runs.items().size(), 2U);
  EXPECT_EQ(runs.items()[0]["path"], Value("runs/z"));
  EXPECT_EQ(runs.items()[0]["differences"], Value::map({{"train.seed", 11}}));
  EXPECT_TRUE(mentions(succeeds({"info", "runs/a", "runs/z"}).out,
                       {"1  runs/a  finished", "train.seed\n  in 1:  22\n  in 2:  11\n"}));
  EXPECT_TRUE(mentions(succeeds({"info", "runs/a", "runs/a"}).out, {"the same settings and data"}));

  folder.write("runs/z/metrics.csv", "damaged");
  const Outcome outcome = succeeds({"info", "runs"});
  EXPECT_TRUE(mentions(outcome.err, {"runs/z/metrics.csv"}));
  EXPECT_TRUE(mentions(outcome.out, {"runs/a: a run"}));
}

TEST_F(Info, ClaimsNoPreprocessingForAKerasModel) {
  const std::string model = std::string(DELTA_KERAS_MODELS) + "/plain.h5";
  EXPECT_TRUE(mentions(succeeds({"info", model}).out, {"h5 format", "3 bands", "not stored"}));
  EXPECT_TRUE(json_of({"info", model})["inputs"].is_null());
}

TEST_F(Info, RefusesWhatIsNeitherModelNorRun) {
  EXPECT_TRUE(refuses({"info"}, 2, {"no runs/ folder"}));
  EXPECT_TRUE(refuses({"info", "data.yaml"}, 2, {"takes no config"}));
  EXPECT_TRUE(refuses({"info", "absent"}, 1, {"'absent' does not exist"}));
  EXPECT_TRUE(refuses({"info", "images"}, 1, {"'images' holds no run"}));
  EXPECT_TRUE(refuses({"info", "images/a.tif"}, 1, {"not a .delta model"}));
}

class RunReport : public Info {
 protected:
  std::string report() const { return contents_of(folder / "run/report.html"); }
};

TEST_F(RunReport, ShowsSamplesFromTheKeptWeightsAtTheEnd) {
  train("run");
  EXPECT_TRUE(mentions(report(), {"status finished", "Scores on the test data", "Samples of the validation data",
                                  "image.tif", "data:image/png;base64,iVBOR", "Throughput"}));
}

TEST_F(RunReport, FollowsARunUntilItIsInterrupted) {
  RunningProgram program(folder.path(), small_run({"--output-dir", "run", "--epochs", "1000000", "--steps", "2", "-v",
                                                   "--set", "train.checkpoint.every_steps=2"}));
  ASSERT_TRUE(program.wait_for("saved run"));
  EXPECT_TRUE(mentions(report(), {"status running", "http-equiv='refresh'"}));
  EXPECT_EQ(json_of({"info", "run"})["status"], Value("running"));
  program.send(SIGINT);
  EXPECT_EQ(program.finish().status, 130);
  EXPECT_TRUE(mentions(report(), {"status interrupted", "delta train --resume run"}));
  EXPECT_TRUE(mentions(succeeds({"info", "run"}).out, {"interrupted", "delta train --resume run"}));
}

TEST_F(RunReport, SaysWhyARunFailed) {
  const Words diverging = {"--output-dir", "run", "--set", "train.optimizer={SGD: {learning_rate: 1e38}}"};
  EXPECT_EQ(run_delta(folder.path(), small_run(diverging)).status, 1);
  EXPECT_TRUE(mentions(report(), {"status failed", "Training failed after"}));
}

}  // namespace
}  // namespace delta::testing
