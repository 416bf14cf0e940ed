#include <cmath>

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

TEST_F(Info, TrainPrintsTheSameJsonWithItsOutput) {
  const Words words = small_run({"--output-dir", "run", "--epochs", "1", "--steps", "4", "--resume", "-o", "m.delta"});
  const Value trained = json_of(words);
  Value described = json_of({"info", "run"});
  described["output"] = "m.delta";
  EXPECT_EQ(trained, described);
  EXPECT_EQ(json_of(words), described);
  EXPECT_TRUE(json_of({"train", "--resume", "run"})["output"].is_null());
}

TEST_F(Info, ACrossValidationsJsonHasItsFoldsAndOnceAllAreDoneTheirSummary) {
  write_pair(folder / "wide.tif", folder / "wide_labels.tif", 200, 200);
  Words words = {"train",   "small.yaml", "--image",      "wide.tif",     "--label",  "wide_labels.tif",
                 "--folds", "2",          "--output-dir", "cv",           "--epochs", "1",
                 "--steps", "2",          "--resume",     "--stop-after", "0.001s"};
  Value stopped = json_of(words);
  EXPECT_EQ(stopped["status"], Value("stopped"));
  EXPECT_EQ(stopped["path"], Value("cv"));
  EXPECT_TRUE(stopped["mean"].is_null());

  words.back() = "1h";
  Value done = json_of(words);
  Value first = json_of({"info", "cv/fold-1"});
  Value second = json_of({"info", "cv/fold-2"});
  EXPECT_EQ(done["status"], Value("finished"));
  EXPECT_EQ(done["folds"], Value::list({first, second}));
  const double one = first["validation"]["figures"]["loss"].number();
  const double other = second["validation"]["figures"]["loss"].number();
  EXPECT_NEAR(done["mean"]["loss"].number(), (one + other) / 2, 1e-6);
  EXPECT_NEAR(done["deviation"]["loss"].number(), std::abs(one - other) / std::sqrt(2), 1e-6);
  EXPECT_EQ(done["together"]["pixels"].integer(),
            first["validation"]["pixels"].integer() + second["validation"]["pixels"].integer());
}

TEST_F(Info, EveryCommandSaysOfAMissingFileThatItDoesNotExistAndNamesTheNearest) {
  train("first");
  std::filesystem::copy(folder / "first/model.delta", folder / "crops.delta");
  folder.write("aoi.geojson", "");
  const std::vector<std::pair<Words, std::string>> cases = {
      {{"classify", "crops.delta", "images", "--aoi", "ao.geojson"}, "aoi.geojson"},
      {{"classify", "crops.delta", "image/"}, "images"},
      {{"assess", "labels/aa.tif", "--sample", "points.gpkg"}, "a.tif"},
      {{"train", "date.yaml"}, "data.yaml"},
      {small_run({"--init", "crop.delta"}), "crops.delta"},
      {small_run({"--params-from", "frist"}), "first"},
      {{"classify", "crop.delta", "images"}, "crops.delta"},
      {{"classify", "crops.delta", "imagess"}, "images"},
      {{"test", "crop.delta", "data.yaml"}, "crops.delta"},
      {{"export", "crop.delta", "m.onnx"}, "crops.delta"},
      {{"info", "crop.delta"}, "crops.delta"}};
  for (const auto& [words, nearest] : cases)
    EXPECT_TRUE(refuses(words, 1, {"' does not exist", "did you mean '" + nearest + "'?"})) << words[0];
  std::filesystem::create_symlink("moved.delta", folder / "link.delta");
  EXPECT_TRUE(refuses({"info", "link.delta"}, 1, {"a link to 'moved.delta'"}));
  EXPECT_TRUE(refuses({"classify", "images", "other/image.tif"}, 1, {"'images' is no model", "before any images"}));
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
