// Against a real MLflow on loopback, which the tests share because it is slow to start.
#include "base/files/places.h"
#include "base/system/sockets.h"
#include "runs/tracking/mlflow_mirror.h"
#include "runs/tracking/mlflow_server.h"
#include "tests/runs/tracking/tracked_workspace.h"
#include "tests/support/file_server.h"

namespace delta::testing {
namespace {

using config::Value;

class Mlflow : public TrackedWorkspace {
 protected:
  static void TearDownTestSuite() {
    server.reset();
    store.reset();
  }

  void SetUp() override {
    if (tracking_tools().empty()) GTEST_SKIP() << kNoTools;
    TrackedWorkspace::SetUp();
    if (!server) start_server();
  }

  static void start_server() {
    if (!store) store.emplace();
    server.emplace(ml::MlflowServer::Settings{tracking_tools() / "bin/mlflow", store->path(), {}, port()});
  }

  static int port() {
    static const int chosen = free_port(0).value();
    return chosen;
  }

  static std::string uri() { return fmt::format("http://127.0.0.1:{}", port()); }
  static std::string experiment() { return ::testing::UnitTest::GetInstance()->current_test_info()->name(); }
  static Words tracked() { return {"--set", "mlflow.uri=" + uri(), "--set", "mlflow.experiment_name=" + experiment()}; }

  // As MLflow's own client sees it. Its artifacts are then in downloads/.
  Value only_run(const std::string& name = experiment()) const {
    const Value runs = read_back(fmt::format("mlflow {} {} downloads", uri(), name));
    EXPECT_EQ(runs.items().size(), 1U);
    return runs.items().at(0);
  }

  std::string experiment_id() {
    return client.get("experiments/get-by-name", "experiment_name", experiment())["experiment"]["experiment_id"].text();
  }

  // Zero until the server has a figure of this test's run.
  int64_t step_on_server() {
    Value found = client.post("runs/search", Value::map({{"experiment_ids", Value::list({experiment_id()})}}));
    for (Value& run : found["runs"].items()) {
      for (Value& metric : run["data"]["metrics"].items()) {
        if (metric["key"].text() == "loss") return metric["step"].integer();
      }
    }
    return 0;
  }

  std::string create_run(const Value& tags) {
    return client
        .post("runs/create", Value::map({{"experiment_id", experiment_id()}, {"tags", tags}}))["run"]["info"]["run_id"]
        .text();
  }

  void expect_files(const std::string& run) const {
    for (const char* name : {"config.yaml", "metrics.csv", "progress.csv", "report.html", "model.delta"}) {
      EXPECT_TRUE(std::filesystem::exists(folder / "downloads" / name)) << name;
      EXPECT_TRUE(contents_of(folder / "downloads" / name) == contents_of(folder / run / name)) << name;
    }
  }

  inline static std::optional<ScratchFolder> store;
  inline static std::optional<ml::MlflowServer> server;
  ml::MlflowClient client{{.uri = uri()}, ml::until_interrupted};
};

TEST_F(Mlflow, HasTheGroundThatARunHeldOut) {
  write_pair(folder / "wide.tif", folder / "wide_labels.tif", 200, 200);
  succeeds(Words{"train", "small.yaml", "--image", "wide.tif", "--label", "wide_labels.tif", "--epochs", "1", "--steps",
                 "1", "--output-dir", "run"} +
           tracked());
  only_run();
  EXPECT_EQ(read_file(folder / "downloads/split.csv"), read_file(folder / "run/split.csv"));
}

TEST_F(Mlflow, TheVariableNamesAnExperimentByItsIdUnlessAConfigNamesOne) {
  client.post("experiments/create", Value::map({{"name", experiment()}}));
  const ScopedVariable address("MLFLOW_TRACKING_URI", uri());
  const ScopedVariable id("MLFLOW_EXPERIMENT_ID", experiment_id());
  succeeds(short_run("run"));
  EXPECT_GT(step_on_server(), 0);
  const ScopedVariable name("MLFLOW_EXPERIMENT_NAME", "another");
  EXPECT_TRUE(refuses({"send", "run"}, 1, {"MLFLOW_EXPERIMENT_NAME is 'another'"}));
  const ScopedVariable wrong("MLFLOW_EXPERIMENT_ID", "987654");
  EXPECT_TRUE(refuses({"send", "run"}, 1, {"has no such experiment"}));
  succeeds({"send", "run", "--experiment", experiment()});
}

TEST_F(Mlflow, GetsNoSignatureAndARepeatTakesItFromTheCommand) {
  const FileServer files(folder.path(), "?sig=hunter2");
  const Words data = {"--image", files.url("images/a.tif"), "--label", "labels/a.tif"};
  succeeds(short_run("run") + tracked() + data);
  Value run = only_run();
  std::string sent = config::to_json(run);
  for (const FolderEntry& file : files_below(folder / "downloads")) sent += contents_of(file.path);
  EXPECT_FALSE(mentions(sent, {"hunter2"}));
  succeeds(Words{"train", "--params-from", "mlflow:" + run["id"].text(), "--output-dir", "again", "--disable-mlflow"} +
           tracked() + data);
  EXPECT_EQ(model_of("again"), model_of("run"));
}

TEST_F(Mlflow, HasARunsParametersMetricsAndFilesAndCanRepeatIt) {
  const Outcome outcome = succeeds(short_run("run") + tracked() + Words{"--seed", "5"});
  Value run = only_run();
  EXPECT_TRUE(mentions(outcome.err, {"MLflow run: " + uri(), run["id"].text()}));
  EXPECT_EQ(run["status"].text(), "FINISHED");
  EXPECT_EQ(run["name"].text(), "run");
  Value& parameters = run["params"];
  EXPECT_EQ(parameters["train.seed"].text(), "5");
  EXPECT_EQ(parameters["train.autoencoder"].text(), "false");
  EXPECT_EQ(parameters["train.network.layers.5"].text(), "{Dropout: {rate: 0.1}}");
  const ml::RunRecord record = ml::read_run(folder / "run").record;
  EXPECT_TRUE(mentions(succeeds({"--version"}).out, {"delta " + parameters["delta.version"].text() + "\n"}));
  EXPECT_EQ(parameters["delta.device"].text(), record.starts.at(0).device);
  EXPECT_EQ(parameters["delta.fingerprint.training"].text(), record.data.at(0).fingerprint);
  expect_mirrored(run["series"], "run");
  EXPECT_DOUBLE_EQ(run["series"]["test_loss"].items().at(0).items()[1].number(), record.test->figures.at("val_loss"));
  expect_files("run");

  const ScopedVariable address("MLFLOW_TRACKING_URI", uri());
  const Outcome again = succeeds({"train", "--params-from", "mlflow:" + run["id"].text(), "--seed", "6",
                                  "--disable-mlflow", "--output-dir", "again"});
  EXPECT_TRUE(mentions(again.err, {"train.seed: 6 -> 5"}));
  EXPECT_EQ(model_of("again"), model_of("run"));
}

TEST_F(Mlflow, CatchesUpAfterBeingStoppedInMidRun) {
  RunningProgram training(folder.path(), endless_run("run") + tracked());
  ASSERT_TRUE(training.wait_for("MLflow run: "));
  ASSERT_TRUE(eventually([&] { return step_on_server() > 0; }));
  server.reset();
  const int64_t before = recorded_step("run");
  ASSERT_TRUE(training.wait_for("training goes on"));
  ASSERT_TRUE(eventually([&] { return recorded_step("run") > before; }));
  // Training is held meanwhile, so that a slow start does not leave thousands of figures to send.
  training.send(SIGSTOP);
  start_server();
  EXPECT_LE(step_on_server(), before);
  training.send(SIGCONT);
  ASSERT_TRUE(training.wait_for("MLflow has caught up"))
      << "status " << training.finish().status << ": " << training.finish().err;
  training.send(SIGTERM);
  EXPECT_EQ(training.finish().status, 143);

  Value run = only_run();
  EXPECT_EQ(run["status"].text(), "KILLED");
  EXPECT_EQ(run["tags"]["delta.status"].text(), "interrupted");
  expect_mirrored(run["series"], "run");
  expect_files("run");
}

TEST_F(Mlflow, AKilledAndResumedRunIsOneRunWithEachStepOnce) {
  const Words words = endless_run("run") + tracked() + Words{"--set", "tensorboard.enabled=true", "--resume"};
  int64_t reached = 0;
  {
    RunningProgram training(folder.path(), words);
    ASSERT_TRUE(training.wait_for("MLflow run: "));
    ASSERT_TRUE(eventually([&] { return step_on_server() > 0; }));
    training.send(SIGKILL);
    training.finish();
    reached = recorded_step("run");
  }
  succeeds({"send", "run"});
  EXPECT_EQ(only_run()["tags"]["delta.status"].text(), "killed");

  RunningProgram training(folder.path(), words);
  ASSERT_TRUE(eventually([&] { return recorded_step("run") > reached; }));
  training.send(SIGTERM);
  training.finish();
  const ml::RunRecord record = ml::read_run(folder / "run").record;
  ASSERT_LT(record.starts.back().step, reached) << "no step was done twice";
  expect_mirrored(only_run()["series"], "run");
  expect_mirrored(read_back("tensorboard run"), "run");
}

TEST_F(Mlflow, ALaterValueIsATagThatParamsFromHeeds) {
  succeeds(short_run("run") + tracked());
  succeeds(short_run("run") + tracked() + Words{"--resume", "--epochs", "3"});
  Value run = only_run();
  EXPECT_EQ(run["params"]["train.epochs"].text(), "2");
  EXPECT_EQ(run["tags"]["delta.changed.train.epochs"].text(), "3");
  expect_mirrored(run["series"], "run");
  expect_files("run");
  Value dumped =
      config::parse_json(succeeds(Words{"dump", "--params-from", "mlflow:" + run["id"].text()} + tracked()).out);
  EXPECT_EQ(dumped["train"]["epochs"], Value(3));
}

TEST_F(Mlflow, AFailedRunSaysWhy) {
  const Words diverging = {"--set", "train.optimizer={SGD: {learning_rate: 1e30}}"};
  EXPECT_EQ(run_delta(folder.path(), short_run("run") + tracked() + diverging).status, 1);
  Value run = only_run();
  EXPECT_EQ(run["status"].text(), "FAILED");
  EXPECT_TRUE(mentions(run["tags"]["delta.error"].text(), {"diverged"}));
}

TEST_F(Mlflow, ATimedRunHasTheLengthThatItSettledOn) {
  succeeds(small_run({"--time-limit", "1h", "--epochs", "2", "--output-dir", "run"}) + tracked());
  Value run = only_run();
  EXPECT_TRUE(run["params"]["train.time_limit"].is_null());
  EXPECT_TRUE(run["params"]["train.epochs"].is_null());
  EXPECT_FALSE(run["params"]["train.pacing"].is_null());
  EXPECT_EQ(run["params"]["train.total_steps"].text(), std::to_string(recorded_step("run")));
}

TEST_F(Mlflow, SendingLaterTakesOddFiguresRemovesTwinsAndMayBeRepeated) {
  succeeds(short_run("run"));
  std::string csv = "epoch,step,loss,iou/лес,iou/a+b,iou/a&b,iou/../x\n1,1,nan,inf,3,4,5\n";
  for (int step = 2; step <= 1200; ++step) csv += fmt::format("1,{},0.5,,,,\n", step);
  folder.write("run/metrics.csv", csv);
  client.post("experiments/create", Value::map({{"name", experiment()}}));
  // What requests leave that were carried out after they had been given up.
  const Value id = Value::map({{"key", "delta.run_id"}, {"value", ml::read_run(folder / "run").record.id}});
  for (int twin = 0; twin < 2; ++twin) create_run(Value::list({id}));
  const Words send = {"send", "run", "--to", uri(), "--experiment", experiment()};
  const std::string page = succeeds(send).out;
  EXPECT_EQ(succeeds(send).out, page);

  Value run = only_run();
  EXPECT_EQ(run["series"]["loss"].items().size(), 1200U);
  EXPECT_EQ(config::to_json(run["series"]["loss"].items().at(0)), R"([1,"nan"])");
  EXPECT_GT(run["series"]["iou/лес"].items().at(0).items()[1].number(), 1e308);
  EXPECT_EQ(config::to_json(run["series"]["iou/a_b_2"]), "[[1,4.0]]");
  EXPECT_EQ(config::to_json(run["series"]["iou____x"]), "[[1,5.0]]");
  client.post("runs/delete", Value::map({{"run_id", run["id"]}}));
  EXPECT_TRUE(refuses(send, 1, {"was deleted"}));
}

TEST_F(Mlflow, AHandMadeRunReplacesOnlyItsOwnParameters) {
  client.post("experiments/create", Value::map({{"name", experiment()}}));
  const std::string id = create_run(Value::list());
  const Words dump =
      Words{"dump", "data.yaml", "small.yaml", "--set", "train.seed=3", "--params-from", "mlflow:" + id} + tracked();
  EXPECT_TRUE(refuses(dump, 1, {"no parameter"}));
  const auto log = [&](const char* key, const char* value) {
    client.post("runs/log-parameter", Value::map({{"run_id", id}, {"key", key}, {"value", value}}));
  };
  log("train.batch_size", "7");
  log("train.optimizer.SGD.learning_rate", "0.25");
  log("colour", "red");
  const Outcome outcome = succeeds(dump);
  EXPECT_TRUE(mentions(outcome.err, {"change 2 options", "train.batch_size: 3 -> 7", "left out: colour"}));
  Value dumped = config::parse_json(outcome.out);
  EXPECT_EQ(dumped["train"]["seed"], Value(3));
  EXPECT_EQ(dumped["train"]["optimizer"]["SGD"]["learning_rate"], Value(0.25));
  log("train.epochs", "many");
  EXPECT_TRUE(refuses(dump, 1, {"mlflow:" + id + ": train.epochs must be"}));
  EXPECT_TRUE(refuses(Words{"dump", "--params-from", "mlflow:0123"} + tracked(), 1, {"has no run '0123'"}));
}

TEST_F(Mlflow, TheViewerServesLocalRunsUntilInterrupted) {
  succeeds(short_run("runs/one") + Words{"--set", "mlflow.experiment_name=viewed"});
  server.reset();
  const ScopedVariable path("PATH", (tracking_tools() / "bin").string() + ":" + environment_variable("PATH"));
  RunningProgram viewer(folder.path(), {"mlflow_ui", "--port", std::to_string(port()), "--store", store->path()});
  ASSERT_TRUE(viewer.wait_for("Ctrl-C"));
  expect_mirrored(only_run("viewed")["series"], "runs/one");
  expect_files("runs/one");
  succeeds(short_run("runs/later"));
  EXPECT_TRUE(viewer.wait_for("runs/later: " + uri()));
  viewer.send(SIGINT);
  const Outcome outcome = viewer.finish();
  EXPECT_EQ(outcome.status, 130);
  EXPECT_EQ(outcome.out, uri() + "\n");
  EXPECT_TRUE(free_port(port()));
}

}  // namespace
}  // namespace delta::testing
