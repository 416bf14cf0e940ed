// Makes an MLflow run say what a run folder says. Each update asks the server what it has and sends the rest, so
// sending live, after an outage, after a resume and long afterwards are all the same, and may be repeated.
#pragma once

#include <string>

#include "runs/folder/stored_run.h"
#include "runs/tracking/mlflow_client.h"
#include "runs/tracking/mlflow_settings.h"
#include "runs/tracking/parameters.h"

namespace delta::ml {

struct Mirrored {
  std::string page;  // the run's address for a browser
  // Why its files are not there, and what to do, if the server will not have them.
  std::optional<Error> files_refused;
};

// The files of a run that is still going are only sent `with_files`.
Mirrored mirror_run(MlflowClient& client, const StoredRun& run, const Experiment& experiment, bool with_files = true);

// `config`, with the server and the experiment of the run's own where it names none.
config::Config with_destination_of(const StoredRun& run, config::Config config);

// The parameters of an MLflow run, with the values that they were last given.
Parameters fetch_parameters(MlflowClient& client, const std::string& mlflow_run_id);

}  // namespace delta::ml
