#include "runs/tracking/mlflow_server.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <span>
#include <system_error>
#include <thread>
#include <vector>

#include "base/environment.h"
#include "base/interrupt.h"
#include "base/system/sockets.h"
#include "base/url_secrets.h"
#include "base/wording.h"
#include "runs/config/tracking_options.h"
#include "runs/tracking/mlflow_client.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPollInterval(100);
// The first start creates the database, and Python is slow to load from a network disk.
constexpr std::chrono::minutes kLongestStart(5);
constexpr std::chrono::seconds kLongestStop(10);
constexpr int64_t kLastWordsBytes = 4000;
constexpr size_t kLastLines = 6;

// The shell stops the server's workers too when it is told that delta has died, which the server itself does not do.
constexpr const char* kGuard = R"(trap 'trap "" TERM; kill -TERM 0' TERM; "$@" & wait $! || wait)";

// The store goes by the environment, where other users cannot read its password. MLflow's other variables could open
// the server to the network or move its files.
std::vector<std::string> server_environment(const std::string& store) {
  std::vector<std::string> variables = {"MLFLOW_BACKEND_STORE_URI=" + store, "MLFLOW_DISABLE_TELEMETRY=true",
                                        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false"};
  for (std::string& variable : environment()) {
    if (!variable.starts_with("MLFLOW_")) variables.push_back(std::move(variable));
  }
  return variables;
}

}  // namespace

fs::path find_mlflow() {
  for (const fs::path folder : split_text(environment_variable("PATH"), ':')) {
    if (!folder.empty() && is_executable(folder / "mlflow")) return folder / "mlflow";
  }
  throw Error("MLflow is not installed: there is no 'mlflow' on the PATH",
              "install it with 'pipx install mlflow' or 'conda install -c conda-forge mlflow'; without it, each run "
              "folder has a report.html");
}

MlflowServer::MlflowServer(Settings settings) : settings_(std::move(settings)) {
  if (!output_) throw Error("cannot make a temporary file", "check that /tmp can be written");
  // Runs must not go to whatever else is answering there.
  if (!free_port(settings_.port)) {
    throw Error(fmt::format("port {} is taken", settings_.port), "name another with --port");
  }
  std::error_code problem;
  fs::create_directories(settings_.folder, problem);
  if (problem) {
    throw Error(fmt::format("cannot create '{}': {}", settings_.folder.string(), problem.message()),
                "name another folder with --store");
  }
  launch();
  try {
    wait_until_answering();
  } catch (...) {
    stop();
    throw;
  }
}

MlflowServer::~MlflowServer() { stop(); }

std::string MlflowServer::uri() const { return fmt::format("http://127.0.0.1:{}", settings_.port); }

void MlflowServer::launch() {
  const fs::path folder = fs::absolute(settings_.folder);
  ChildCommand server{
      .command = {"/bin/sh", "-c", kGuard, "sh", settings_.program, "server", "--host", "127.0.0.1", "--port",
                  std::to_string(settings_.port), "--workers", "1", "--artifacts-destination", folder / "artifacts"},
      .variables = server_environment(settings_.store.value_or("sqlite:///" + (folder / "mlflow.db").string())),
      .output = &output_,
      .is_own_group = true};
  try {
    process_.emplace(std::move(server));
  } catch (const std::system_error&) {
    throw Error("cannot start another process", "close some programs, or raise 'ulimit -u'");
  }
}

void MlflowServer::wait_until_answering() {
  MlflowClient client({.uri = uri()}, until_interrupted);
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < kLongestStart;) {
    throw_if_interrupted();
    check_running();
    try {
      client.get("experiments/search", "max_results", "1");
      return;
    } catch (const MlflowFailure&) {
      std::this_thread::sleep_for(kPollInterval);
    }
  }
  throw Error("MLflow's server does not answer. Its last words:" + last_words(), "try 'mlflow server' by itself");
}

void MlflowServer::check_running() {
  if (!process_->has_ended()) return;
  throw Error("MLflow's server has ended. Its last words:" + last_words(),
              "try 'mlflow server' by itself, or name a new folder with --store");
}

void MlflowServer::stop() {
  process_->send(kTerminateSignal);
  const Clock::time_point start = Clock::now();
  while ((!process_->has_ended() || !free_port(settings_.port)) && Clock::now() - start < kLongestStop) {
    std::this_thread::sleep_for(kPollInterval);
  }
  process_->send(kKillSignal);
  process_->wait();
}

std::string MlflowServer::last_words() const {
  std::string text(kLastWordsBytes, '\0');
  const int64_t start = std::max<int64_t>(0, output_.size() - kLastWordsBytes);
  text.resize(std::max<int64_t>(0, output_.read_at(start, std::as_writable_bytes(std::span(text)))));
  const SplitUri store = split_uri(settings_.store.value_or(""));
  for (const std::string& secret : {store.password, percent_decoded(store.password), store.query}) {
    text = replace_all(text, secret, kHiddenSecret);
  }
  std::vector<std::string> lines;
  for (const std::string& line : split_text(text, '\n')) lines.push_back("\n  " + printable(line));
  if (lines.size() > kLastLines) lines.erase(lines.begin(), lines.end() - kLastLines);
  return join(lines, "");
}

}  // namespace delta::ml
