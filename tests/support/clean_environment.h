// For tests that train: a developer's own variables must not send their runs to a real server, or steer them.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

namespace delta::testing {

inline constexpr const char* kDummyKey = "dummykeyname";
inline constexpr const char* kDummySecret = "dummysecretword";

// Without keys GDAL would ask a cloud's metadata address for some, and without endpoints the public stores. Nothing can
// listen on port 0.
inline void send_buckets_to_loopback(int port = 0) {
  const std::string host = "127.0.0.1:" + std::to_string(port);
  for (const char* name : {"AWS_ACCESS_KEY_ID", "GS_ACCESS_KEY_ID"}) setenv(name, kDummyKey, 1);
  for (const char* name : {"AWS_SECRET_ACCESS_KEY", "GS_SECRET_ACCESS_KEY"}) setenv(name, kDummySecret, 1);
  setenv("AWS_S3_ENDPOINT", host.c_str(), 1);
  setenv("AWS_HTTPS", "NO", 1);
  setenv("AWS_VIRTUAL_HOSTING", "FALSE", 1);
  setenv("CPL_GS_ENDPOINT", ("http://" + host + "/").c_str(), 1);
  setenv("CPL_GCE_SKIP", "YES", 1);
  setenv("CPL_AWS_EC2_API_ROOT_URL", ("http://" + host).c_str(), 1);
  setenv("no_proxy", "127.0.0.1", 1);
  setenv("DELTA_BUCKET_PATIENCE", port == 0 ? "0" : "30", 1);
}

inline const bool kOwnVariablesAreUnset = [] {
  std::vector<std::string> names = {"DELTA_PARAMS_FROM", "TF_CONFIG", "CLUSTER_SPEC"};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    for (const char* start : {"MLFLOW_", "AWS_", "GS_", "GOOGLE_", "AIP_", "CLOUD_ML_"}) {
      if (text.starts_with(start)) names.emplace_back(text.substr(0, text.find('=')));
    }
  }
  for (const std::string& name : names) unsetenv(name.c_str());
  send_buckets_to_loopback();
  return true;
}();

}  // namespace delta::testing
