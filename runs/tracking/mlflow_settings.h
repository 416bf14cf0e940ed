// Which MLflow server a config and the MLFLOW_* variables name, and how to sign in there.
#pragma once

#include <optional>
#include <string>

#include "config/config.h"

namespace delta::ml {

struct MlflowAccess {
  std::string uri;  // without credentials or a last slash, so it may be shown
  std::string username;
  std::string password;
  std::string token;
  std::string server_certificate;  // files
  std::string client_certificate;
  bool verifies_server = true;
  int64_t timeout_seconds = 120;  // of silence; MLflow's own default
};

// Unset if no server is named: there is no URI, or it is that of a store. Throws if it is neither.
std::optional<MlflowAccess> mlflow_access(const config::Config& config);

// The file or database store that is named in place of a server, with its credentials.
std::optional<std::string> mlflow_store(const config::Config& config);

// At least one is given. With both, they must be the same experiment's.
struct Experiment {
  std::string name;
  std::string id;
};

// The config's comes before the variables'.
Experiment experiment_of(const config::Config& config);
// For a server on which MLFLOW_EXPERIMENT_ID means nothing.
std::string experiment_name(const config::Config& config);

std::string percent_decoded(const std::string& text);

}  // namespace delta::ml
