// The keys that say where a run's record is sent: an MLflow server, and TensorBoard's event files.
#pragma once

#include <string>

#include "config/config.h"

namespace delta::ml {

void declare_tracking(config::Schema& schema);

// NASA DELTA's word for "no place in particular", in mlflow.uri and tensorboard.dir.
inline constexpr const char* kDefaultPlace = "default";

// A URI taken apart into what may be shown and what may not. The parts are still percent-encoded.
struct SplitUri {
  std::string shown;
  std::string username;
  std::string password;
  std::string query;  // databases take passwords here too
};

SplitUri split_uri(const std::string& uri);

// Makes the config fit to be saved or shown: mlflow.uri loses its credentials, and `default` is not taken for a path.
void make_tracking_shareable(config::Config& config);

namespace option {

extern const config::Option<bool> kMlflowEnabled;
extern const config::Option<std::string> kMlflowUri;
extern const config::Option<std::string> kExperiment;
extern const config::Option<bool> kTensorboardEnabled;
extern const config::Option<std::string> kTensorboardFolder;

}  // namespace option
}  // namespace delta::ml
