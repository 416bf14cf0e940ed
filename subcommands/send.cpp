// delta send: sends runs, or what is missing of them, to an MLflow server.
#include <fmt/core.h>

#include "base/log.h"
#include "base/wording.h"
#include "runs/config/tracking_options.h"
#include "runs/tracking/mlflow_mirror.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

void send(const config::Config& given, const std::string& folder) {
  const ml::StoredRun run = ml::read_run(folder);
  const config::Config config = ml::with_destination_of(run, given);
  const std::optional<ml::MlflowAccess> access = ml::mlflow_access(config);
  if (!access) {
    throw Error(fmt::format("no MLflow server is named for '{}'", folder),
                "give --to http://HOST:PORT or set MLFLOW_TRACKING_URI; 'delta mlflow_ui' shows runs without a server");
  }
  ml::MlflowClient client(*access, ml::until_interrupted);
  const ml::Experiment experiment = ml::experiment_of(config);
  const ml::Mirrored mirrored = ml::with_retries([&] { return ml::mirror_run(client, run, experiment); });
  if (mirrored.files_refused) log::warning(mirrored.files_refused->what(), mirrored.files_refused->hint());
  print(fmt::format("{}: {}\n", folder, mirrored.page));
}

void run_send(const Invocation& invocation) {
  const config::Config config = invocation.load_config();
  if (invocation.operands.size() == 1) return send(config, invocation.operands[0]);
  int64_t failures = 0;
  for (const std::string& folder : invocation.operands) {
    try {
      send(config, folder);
    } catch (const Error& error) {
      // A server that is down would be waited for again with each run.
      const auto* failure = dynamic_cast<const ml::MlflowFailure*>(&error);
      if (failure != nullptr && failure->may_pass) throw;
      log::warning(fmt::format("{} was not sent: {}", folder, error.what()), error.hint());
      ++failures;
    }
  }
  if (failures > 0) {
    throw Error(count_of(failures, "run") + " could not be sent", "see the warnings above; sending again does no harm");
  }
}

}  // namespace

Command send_command() {
  return {.name = "send",
          .summary = "Sends runs, or what is missing of them, to an MLflow server.",
          .usage = "RUN... [--to URI] [--experiment NAME]",
          .flags = {{.name = "--to",
                     .value_name = "URI",
                     .help = "The server; the run's own mlflow.uri, or else MLFLOW_TRACKING_URI, by default.",
                     .key = ml::option::kMlflowUri.key},
                    {.name = "--experiment",
                     .value_name = "NAME",
                     .help = "The experiment; the run's own mlflow.experiment_name by default.",
                     .key = ml::option::kExperiment.key}},
          .least_operands = 1,
          .most_operands = SIZE_MAX,
          .run = run_send};
}

}  // namespace delta::cli
