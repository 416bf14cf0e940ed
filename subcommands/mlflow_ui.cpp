// delta mlflow_ui: shows local runs in an installed MLflow, on loopback.
#include <fmt/core.h>

#include <chrono>
#include <thread>

#include "base/environment.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/system/sockets.h"
#include "base/wording.h"
#include "runs/config/tracking_options.h"
#include "runs/folder/run_files.h"
#include "runs/folder/run_lock.h"
#include "runs/folder/run_search.h"
#include "runs/tracking/mlflow_mirror.h"
#include "runs/tracking/mlflow_server.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kUsualPort = 5000;
constexpr std::chrono::milliseconds kPause(100);
constexpr int kPausesBetweenLooks = 50;

fs::path default_store() {
  const fs::path data = environment_variable("XDG_DATA_HOME");
  return (data.is_absolute() ? data : fs::path(environment_variable("HOME")) / ".local/share") / "delta/mlflow";
}

std::vector<fs::path> runs_to_show(const Invocation& invocation) {
  if (invocation.operands.empty()) return ml::runs_near(invocation.layers.files);
  return {invocation.operands.begin(), invocation.operands.end()};
}

// Sends each run once, and again whenever its record changes or its process ends.
class RunFeed {
 public:
  RunFeed(const std::string& uri, const config::Config& config)
      : client_({.uri = uri}, ml::until_interrupted), config_(config) {}

  void offer(const fs::path& folder) {
    std::error_code unreachable;
    const Version version = {ml::is_locked(folder), fs::last_write_time(folder / ml::kRunRecordName, unreachable)};
    const bool is_new = !sent_.contains(folder);
    if (!is_new && sent_.at(folder) == version) return;
    sent_[folder] = version;
    try {
      const ml::StoredRun run = ml::read_run(folder);
      const ml::Experiment experiment{ml::experiment_name(ml::with_destination_of(run, config_))};
      const ml::Mirrored mirrored = ml::with_retries([&] { return ml::mirror_run(client_, run, experiment); });
      if (!is_new) return;
      log::note(fmt::format("{}: {}", printable(folder.string()), mirrored.page));
      if (mirrored.files_refused) log::warning(mirrored.files_refused->what(), mirrored.files_refused->hint());
    } catch (const Error& error) {
      log::warning(fmt::format("{} is not shown in full: {}", printable(folder.string()), error.what()), error.hint());
    }
  }

 private:
  using Version = std::pair<bool, fs::file_time_type>;

  ml::MlflowClient client_;
  const config::Config& config_;
  std::map<fs::path, Version> sent_;
};

void run_mlflow_ui(const Invocation& invocation) {
  const config::Config config = invocation.load_config();
  for (const std::string& folder : invocation.operands) ml::read_run(folder);
  const std::optional<int64_t> port = invocation.integer("--port", 1, 65'535);
  const ml::MlflowServer::Settings settings{
      .program = ml::find_mlflow(),
      .folder = invocation.text("--store").value_or(default_store()),
      .store = invocation.has("--store") ? std::nullopt : ml::mlflow_store(config),
      .port = port ? static_cast<int>(*port) : free_port(kUsualPort).value_or(free_port(0).value_or(kUsualPort))};
  if (const auto named = ml::mlflow_access(config)) {
    log::note(fmt::format("Nothing goes to {}; 'delta send RUN' sends a run there", named->uri));
  }
  log::note(fmt::format("Starting MLflow on {} [--store]",
                        settings.store ? ml::split_uri(*settings.store).shown : settings.folder.string()));
  ml::MlflowServer server(settings);

  RunFeed feed(server.uri(), config);
  const std::vector<fs::path> first = runs_to_show(invocation);
  if (first.empty()) log::note("There are no runs here or in runs/ yet; name any others: delta mlflow_ui RUN...");
  for (const fs::path& folder : first) feed.offer(folder);
  print(server.uri() + "\n");
  log::note("Open that address in a browser. Ctrl-C stops the server.");
  for (int64_t pauses = 1;; ++pauses) {
    std::this_thread::sleep_for(kPause);
    throw_if_interrupted();
    server.check_running();
    if (pauses % kPausesBetweenLooks != 0) continue;
    for (const fs::path& folder : runs_to_show(invocation)) feed.offer(folder);
  }
}

}  // namespace

Command mlflow_ui_command() {
  return {.name = "mlflow_ui",
          .summary = "Shows local runs in an installed MLflow, until Ctrl-C.",
          .usage = "[RUN...] [CONFIG...] [--port N] [--store DIR]",
          .flags = {{"--port", "N", "The port on 127.0.0.1; 5000, or any that is free, by default."},
                    {"--store", "DIR", "Where MLflow keeps its copy; ~/.local/share/delta/mlflow by default."}},
          .most_operands = SIZE_MAX,
          .run = run_mlflow_ui};
}

}  // namespace delta::cli
