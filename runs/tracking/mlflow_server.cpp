#include "runs/tracking/mlflow_server.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <sstream>
#include <thread>
#include <vector>

#include "base/environment.h"
#include "base/interrupt.h"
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
constexpr off_t kLastWordsBytes = 4000;
constexpr size_t kLastLines = 6;

// The shell stops the server's workers too when it is told that delta has died, which the server itself does not do.
constexpr const char* kGuard = R"(trap 'trap "" TERM; kill -TERM 0' TERM; "$@" & wait $! || wait)";

// The store goes by the environment, where other users cannot read its password. MLflow's other variables could open
// the server to the network or move its files.
std::vector<std::string> server_environment(const std::string& store) {
  std::vector<std::string> variables = {"MLFLOW_BACKEND_STORE_URI=" + store, "MLFLOW_DISABLE_TELEMETRY=true",
                                        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false"};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("MLFLOW_")) variables.emplace_back(*variable);
  }
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

fs::path find_mlflow() {
  std::istringstream folders(environment_variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path program = fs::path(folder) / "mlflow";
    std::error_code unreachable;
    if (!folder.empty() && fs::is_regular_file(program, unreachable) && access(program.c_str(), X_OK) == 0)
      return program;
  }
  throw Error("MLflow is not installed: there is no 'mlflow' on the PATH",
              "install it with 'pipx install mlflow' or 'conda install -c conda-forge mlflow'; without it, each run "
              "folder has a report.html");
}

std::optional<int> free_port(int wanted) {
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  // As the server will, so that connections which are only lingering do not count.
  const int yes = 1;
  setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(wanted)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  auto* general = reinterpret_cast<sockaddr*>(&address);
  const bool is_free = bind(probe, general, size) == 0 && getsockname(probe, general, &size) == 0;
  close(probe);
  return is_free ? std::optional<int>(ntohs(address.sin_port)) : std::nullopt;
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
  std::vector<std::string> words = {"sh",
                                    "-c",
                                    kGuard,
                                    "sh",
                                    settings_.program,
                                    "server",
                                    "--host",
                                    "127.0.0.1",
                                    "--port",
                                    std::to_string(settings_.port),
                                    "--workers",
                                    "1",
                                    "--artifacts-destination",
                                    folder / "artifacts"};
  std::vector<std::string> variables =
      server_environment(settings_.store.value_or("sqlite:///" + (folder / "mlflow.db").string()));
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> environment = pointers_to(variables);
  const int output = fileno(output_.get());
  process_ = fork();
  if (process_ < 0) throw Error("cannot start another process", "close some programs, or raise 'ulimit -u'");
  // Both sides set the group, as neither knows which of them runs first.
  setpgid(process_, process_);
  if (process_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  execve("/bin/sh", arguments.data(), environment.data());
  _exit(127);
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
  if (!has_ended()) return;
  throw Error("MLflow's server has ended. Its last words:" + last_words(),
              "try 'mlflow server' by itself, or name a new folder with --store");
}

// It is left unreaped, so that its number cannot pass to another group before stop().
bool MlflowServer::has_ended() {
  siginfo_t ended{};
  return waitid(P_PID, process_, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0;
}

void MlflowServer::stop() {
  kill(-process_, SIGTERM);
  const Clock::time_point start = Clock::now();
  while ((!has_ended() || !free_port(settings_.port)) && Clock::now() - start < kLongestStop) {
    std::this_thread::sleep_for(kPollInterval);
  }
  kill(-process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

std::string MlflowServer::last_words() const {
  const int output = fileno(output_.get());
  std::string text(kLastWordsBytes, '\0');
  const off_t start = std::max<off_t>(0, lseek(output, 0, SEEK_END) - kLastWordsBytes);
  text.resize(std::max<ssize_t>(0, pread(output, text.data(), text.size(), start)));
  const SplitUri store = split_uri(settings_.store.value_or(""));
  for (const std::string& secret : {store.password, percent_decoded(store.password), store.query}) {
    text = with_secret_hidden(text, secret);
  }
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back("\n  " + printable(line));
  if (lines.size() > kLastLines) lines.erase(lines.begin(), lines.end() - kLastLines);
  return join(lines, "");
}

}  // namespace delta::ml
