// Where runs go, and where credentials do not. None of this needs MLflow.
#include "base/system/sockets.h"
#include "runs/config/tracking_options.h"
#include "runs/tracking/mlflow_client.h"
#include "runs/tracking/mlflow_server.h"
#include "tests/runs/tracking/stub_server.h"
#include "tests/runs/tracking/tracked_workspace.h"

namespace delta::testing {
namespace {

using Destinations = TrackedWorkspace;

TEST(Uris, LoseTheirCredentialsHoweverTheyAreWritten) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"https://ann:secret@host:5000/path", "https://host:5000/path", "secret"},
      {"https://ann:p@ss/w?rd@host", "https://host", "p@ss/w?rd"},
      {"https://ann:se/cret@host", "https://host", "se/cret"},
      {"https://token@host", "https://host", ""},
      {"ann:secret@host:5000", "host:5000", "secret"},
      {"postgresql://host/runs?password=secret", "postgresql://host/runs", ""},
      {"https://hub:443/user/ann@example.org/proxy", "https://hub:443/user/ann@example.org/proxy", ""},
      {"sqlite:///ann@home/runs.db", "sqlite:///ann@home/runs.db", ""}};
  for (const auto& [uri, shown, password] : cases) {
    EXPECT_EQ(ml::split_uri(uri).shown, shown);
    EXPECT_EQ(ml::split_uri(uri).password, password);
  }
}

TEST(Uris, SendFilesOnlyToTheServerThatWasNamed) {
  const ml::MlflowClient client({.uri = "https://named/prefix"}, ml::until_interrupted);
  const std::string address = "https://named/prefix/api/2.0/mlflow-artifacts/artifacts/1/a%20b";
  EXPECT_EQ(client.upload_address("mlflow-artifacts:/1/a b"), address);
  EXPECT_EQ(client.upload_address("mlflow-artifacts://other:80/1/a b"), address);
  EXPECT_EQ(client.upload_address("http://other/api/2.0/mlflow-artifacts/artifacts/1/a b"), address);
  EXPECT_EQ(client.upload_address("s3://bucket/1"), std::nullopt);
}

TEST_F(Destinations, WithoutAServerOnlyTheFolderIsWrittenAndThisIsSaid) {
  int serial = 0;
  for (const std::string uri : {"default", "file:///nowhere", "mlruns", "postgresql+pg8000://ann:hunter2@db/runs"}) {
    const std::string run = std::to_string(++serial);
    const Outcome outcome = succeeds(short_run(run) + Words{"--set", "mlflow.uri=" + uri});
    EXPECT_TRUE(mentions(outcome.err, {"only the run folder is written", "delta mlflow_ui"}));
    EXPECT_FALSE(mentions(outcome.err + contents_of(folder / run / "config.yaml"), {"hunter2"}));
  }
  EXPECT_TRUE(mentions(succeeds(short_run("asked") + Words{"--enable-mlflow"}).err, {"No MLflow server is named"}));
  EXPECT_FALSE(mentions(succeeds(short_run("unasked")).err, {"MLflow"}));
  EXPECT_TRUE(refuses({"send", "unasked"}, 1, {"no MLflow server is named", "--to"}));
}

TEST_F(Destinations, BadSettingsAreRefusedBeforeAnyWork) {
  EXPECT_TRUE(refuses_setting("mlflow.uri=localhost:5000", {"'localhost:5000' is neither", "http://HOST:PORT"}));
  EXPECT_TRUE(refuses_setting("mlflow.uri=htp://ann:hunter2@host", {"'htp://host' is neither"}));
  EXPECT_TRUE(refuses_setting("mlflow.experiment_name=" + std::string(501, 'x'), {"500 at most"}));
  EXPECT_TRUE(refuses_setting("tensorboard.dir=data.yaml/events", {"tensorboard.dir cannot be used"}));
  const ScopedVariable uri("MLFLOW_TRACKING_URI", "http://");
  EXPECT_TRUE(refuses(short_run("run"), 1, {"MLFLOW_TRACKING_URI: "}));
}

TEST_F(Destinations, TheVariableNamesTheServerUnlessMlflowIsDisabled) {
  StubServer server("404 Not Found");
  const ScopedVariable uri("MLFLOW_TRACKING_URI", server.uri() + "/prefix/");
  const ScopedVariable name("MLFLOW_EXPERIMENT_NAME", "rice & wheat");
  const ScopedVariable token("MLFLOW_TRACKING_TOKEN", "t0ken\n");
  succeeds(short_run("off") + Words{"--disable-mlflow"});
  EXPECT_EQ(server.requests(), "");
  const Outcome outcome = succeeds(short_run("on") + Words{"--set", "mlflow.enabled=false", "--enable-mlflow"});
  EXPECT_TRUE(mentions(outcome.err,
                       {"status 404", "delta send on --to " + server.uri() + "/prefix --experiment 'rice & wheat'"}));
  EXPECT_TRUE(mentions(server.requests(),
                       {"GET /prefix/api/2.0/mlflow/experiments/get-by-name?experiment_name=rice%20%26%20wheat ",
                        "Authorization: Bearer t0ken\r\n"}));
}

TEST_F(Destinations, APasswordReachesTheServerAndNothingElse) {
  StubServer server("401 Unauthorized", R"({"message": "hunter2! is wrong"})");
  const Words tracked = {"-vv", "--set", "mlflow.uri=http://ann:hunter2%21@" + server.host()};
  const Outcome outcome = succeeds(short_run("run") + tracked);
  // The base 64 of "ann:hunter2!".
  EXPECT_TRUE(mentions(server.requests(), {"Authorization: Basic YW5uOmh1bnRlcjIh\r\n"}));
  EXPECT_TRUE(mentions(outcome.err, {"*** is wrong", "MLFLOW_TRACKING_PASSWORD"}));
  std::string shown = outcome.out + outcome.err + succeeds(Words{"dump", "data.yaml"} + tracked).out;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "run")) {
    if (entry.is_regular_file()) shown += contents_of(entry.path());
  }
  EXPECT_FALSE(mentions(shown, {"hunter2"}));

  // The run remembers its server, and the variables sign in.
  const ScopedVariable name("MLFLOW_TRACKING_USERNAME", "bob");
  const ScopedVariable password("MLFLOW_TRACKING_PASSWORD", "pw");
  EXPECT_TRUE(refuses({"send", "run"}, 1, {"status 401"}));
  EXPECT_TRUE(mentions(server.requests(), {"Authorization: Basic Ym9iOnB3\r\n"}));
}

TEST_F(Destinations, AServerThatNeverAnswersNeitherStallsNorChangesTheRun) {
  StubServer server;
  succeeds(short_run("plain"));
  // Longer than any test may take, so that only the end of the run can give the call up.
  const ScopedVariable timeout("MLFLOW_HTTP_REQUEST_TIMEOUT", "100000");
  const Outcome outcome = succeeds(short_run("run") + Words{"--set", "mlflow.uri=" + server.uri()});
  EXPECT_TRUE(mentions(outcome.err, {"did not answer in time", "delta send run --to " + server.uri()}));
  EXPECT_TRUE(mentions(server.requests(), {"get-by-name"}));
  EXPECT_EQ(model_of("run"), model_of("plain"));
}

TEST_F(Destinations, SendTriesABusyServerAgainUnlessItAsksForALongPause) {
  succeeds(short_run("run"));
  for (const auto& [pause, tries] : {std::pair("0", 3), std::pair("3600", 1)}) {
    StubServer server(std::string("503 Busy\r\nRetry-After: ") + pause);
    EXPECT_TRUE(refuses({"send", "run", "--to", server.uri()}, 1, {"status 503"}));
    EXPECT_EQ(std::ranges::count(server.requests(), '?'), tries);
  }
  const StubServer sign_in("200 OK", "<html>");
  EXPECT_TRUE(refuses({"send", "run", "--to", sign_in.uri()}, 1, {"not as MLflow does"}));
}

TEST_F(Destinations, TheViewerSaysHowToInstallMlflowOrWhyItEnded) {
  const ScopedVariable path("PATH", (folder / "bin").string());
  EXPECT_TRUE(refuses({"mlflow_ui"}, 1, {"not installed", "conda-forge"}));
  EXPECT_TRUE(refuses({"mlflow_ui", "images"}, 1, {"no run folder"}));
  folder.write("bin/mlflow",
               "#!/bin/sh\necho \"$1 $2 $3 $MLFLOW_DISABLE_TELEMETRY $MLFLOW_BACKEND_STORE_URI\"\nexit 1\n");
  std::filesystem::permissions(folder / "bin/mlflow", std::filesystem::perms::owner_all);
  const ScopedVariable data("XDG_DATA_HOME", (folder / "bin").string());
  const StubServer other;
  const std::string taken = other.host().substr(other.host().find(':') + 1);
  EXPECT_TRUE(refuses({"mlflow_ui", "--port", taken}, 1, {"is taken"}));
  EXPECT_TRUE(
      refuses({"mlflow_ui", "--port", std::to_string(*free_port(0)), "--set", "mlflow.uri=mysql://ann:hunter2@db/runs"},
              1, {"has ended", "server --host 127.0.0.1 true mysql://ann:***@db/runs"}));
}

}  // namespace
}  // namespace delta::testing
