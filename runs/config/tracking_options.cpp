#include "runs/config/tracking_options.h"

#include <algorithm>

#include "base/url_secrets.h"

namespace delta::ml {

// None has a default, which keeps them out of the saved config of a run that is not tracked.
namespace option {

using config::Option;

const Option<bool> kMlflowEnabled(config::boolean(),
                                  {.key = "mlflow.enabled",
                                   .help = "`false` sends nothing to MLflow, even where a server is named."});
const Option<std::string> kMlflowUri(
    config::text(), {.key = "mlflow.uri",
                     .help = "The MLflow server that runs are sent to; MLFLOW_TRACKING_URI when unset or `default`."});
const Option<std::string> kExperiment(
    config::text(),
    {.key = "mlflow.experiment_name",
     .help =
         "Created if it is missing. When unset: MLFLOW_EXPERIMENT_NAME or MLFLOW_EXPERIMENT_ID, or else `Default`."});
const Option<bool> kTensorboardEnabled(
    config::boolean(), {.key = "tensorboard.enabled",
                        .help = "Writes TensorBoard's event files. When unset, naming `tensorboard.dir` does."});
const Option<std::string> kTensorboardFolder(
    config::path(),
    {.key = "tensorboard.dir",
     .help = "Gets a folder of events for each run. When unset or `default`, the run folder has them."});

}  // namespace option

void declare_tracking(config::Schema& schema) {
  using namespace option;
  schema.add("", {&kMlflowEnabled, &kMlflowUri, &kExperiment, &kTensorboardEnabled, &kTensorboardFolder});
}

SplitUri split_uri(const std::string& uri) {
  const size_t scheme_end = uri.find("://");
  const size_t start = scheme_end == std::string::npos ? 0 : scheme_end + 3;
  std::string rest = uri.substr(start);
  SplitUri parts;
  // People leave '@', '/' and '?' unescaped in passwords, so the last '@' ends them, unless a host came before.
  const size_t at = rest.rfind('@');
  const std::string authority = rest.substr(0, rest.find_first_of("/?"));
  if (at != std::string::npos && (authority.find('@') != std::string::npos || !is_host(authority))) {
    const size_t colon = std::min(rest.find(':'), at);
    parts.username = rest.substr(0, colon);
    if (colon < at) parts.password = rest.substr(colon + 1, at - colon - 1);
    rest.erase(0, at + 1);
  }
  const size_t question = rest.find('?');
  if (question != std::string::npos) parts.query = rest.substr(question + 1);
  parts.shown = uri.substr(0, start) + rest.substr(0, question);
  return parts;
}

void make_tracking_shareable(config::Config& config) {
  if (const auto uri = config.find(option::kMlflowUri)) {
    const config::Location where = config.value(option::kMlflowUri).location();
    config.apply(option::kMlflowUri.key, config::Value(split_uri(*uri).shown).locate(where));
  }
  if (config.value(option::kTensorboardFolder).text() == kDefaultPlace) config.replace(option::kTensorboardFolder, {});
}

}  // namespace delta::ml
