#include "runs/tracking/mlflow_settings.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>

#include "base/environment.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "runs/config/tracking_options.h"

namespace delta::ml {
namespace {

constexpr const char* kUriVariable = "MLFLOW_TRACKING_URI";
constexpr size_t kMostExperimentBytes = 500;

enum class Place { none, server, store };

struct NamedUri {
  std::string text;
  config::Location origin;

  Error error(const std::string& problem, const std::string& hint) const {
    return origin.error(fmt::format("the MLflow address '{}' {}", printable(split_uri(text).shown), problem), hint);
  }
};

NamedUri named_uri(const config::Config& config) {
  const std::string uri = config.find(option::kMlflowUri).value_or(kDefaultPlace);
  if (uri != kDefaultPlace) return {uri, config.value(option::kMlflowUri).location()};
  return {environment_variable(kUriVariable), config::Location::named(kUriVariable)};
}

Place place_of(const NamedUri& uri) {
  if (uri.text.empty() || uri.text == kDefaultPlace) return Place::none;
  const std::string shown = split_uri(uri.text).shown;
  if (shown.starts_with("databricks")) {
    throw uri.error("needs Databricks' own client",
                    "name the workspace as https://HOST, and set MLFLOW_TRACKING_TOKEN");
  }
  const size_t colon = shown.find(':');
  if (colon == std::string::npos || shown.find('/') < colon) return Place::store;
  // A database may name its driver, as in postgresql+psycopg2.
  const std::string scheme = lower_case(shown.substr(0, std::min(colon, shown.find('+'))));
  static constexpr std::array kStores = {"file", "sqlite", "postgresql", "mysql", "mssql"};
  if (std::ranges::count(kStores, scheme) > 0) return Place::store;
  const size_t host = colon + 3;
  if ((scheme == "http" || scheme == "https") && shown.find("://") == colon && host < shown.size() &&
      shown[host] != '/') {
    return Place::server;
  }
  throw uri.error("is neither a server nor a store", "write a server as http://HOST:PORT or https://HOST");
}

std::string file_in_variable(const char* name) {
  const std::string path = environment_variable(name);
  if (!path.empty() && !is_file(path)) {
    throw Error(fmt::format("{} names '{}', which is no file", name, path),
                "name a certificate in PEM format, or unset it");
  }
  return path;
}

void read_connection_variables(MlflowAccess& access) {
  access.server_certificate = file_in_variable("MLFLOW_TRACKING_SERVER_CERT_PATH");
  access.client_certificate = file_in_variable("MLFLOW_TRACKING_CLIENT_CERT_PATH");
  const std::string insecure = lower_case(environment_variable("MLFLOW_TRACKING_INSECURE_TLS"));
  access.verifies_server = insecure != "true" && insecure != "1";
  const std::string timeout = environment_variable("MLFLOW_HTTP_REQUEST_TIMEOUT");
  if (timeout.empty()) return;
  const char* end = timeout.data() + timeout.size();
  if (std::from_chars(timeout.data(), end, access.timeout_seconds).ptr != end || access.timeout_seconds < 1) {
    throw Error(fmt::format("MLFLOW_HTTP_REQUEST_TIMEOUT is '{}'", printable(timeout)), "give whole seconds, from 1");
  }
}

}  // namespace

std::optional<MlflowAccess> mlflow_access(const config::Config& config) {
  const NamedUri uri = named_uri(config);
  if (place_of(uri) != Place::server) return std::nullopt;
  const SplitUri parts = split_uri(uri.text);
  if (!parts.query.empty() || parts.shown.find_first_of("# \t\n") != std::string::npos) {
    throw uri.error("goes on after the server's own address",
                    "leave out spaces, and all from '?' or '#'; a token goes in MLFLOW_TRACKING_TOKEN");
  }
  MlflowAccess access{.uri = parts.shown.substr(0, parts.shown.find_last_not_of('/') + 1),
                      .username = percent_decoded(parts.username),
                      .password = percent_decoded(parts.password)};
  if (access.username.empty()) access.username = environment_variable("MLFLOW_TRACKING_USERNAME");
  if (access.password.empty()) access.password = environment_variable("MLFLOW_TRACKING_PASSWORD");
  access.token = environment_variable("MLFLOW_TRACKING_TOKEN");
  // A token that was read from a file often keeps its line end.
  access.token.erase(access.token.find_last_not_of(" \r\n") + 1);
  read_connection_variables(access);
  return access;
}

std::optional<std::string> mlflow_store(const config::Config& config) {
  const NamedUri uri = named_uri(config);
  return place_of(uri) == Place::store ? std::optional(uri.text) : std::nullopt;
}

std::string experiment_name(const config::Config& config) {
  const std::string name = config.find(option::kExperiment).value_or(environment_variable("MLFLOW_EXPERIMENT_NAME"));
  if (name.size() > kMostExperimentBytes) {
    throw config.error(option::kExperiment, fmt::format("the experiment's name is {} characters long", name.size()),
                       fmt::format("MLflow takes {} at most", kMostExperimentBytes));
  }
  return name.empty() ? "Default" : name;
}

Experiment experiment_of(const config::Config& config) {
  const std::string id = config.find(option::kExperiment) ? "" : environment_variable("MLFLOW_EXPERIMENT_ID");
  const bool is_named = id.empty() || !environment_variable("MLFLOW_EXPERIMENT_NAME").empty();
  return {is_named ? experiment_name(config) : "", id};
}

std::string percent_decoded(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> plain(curl_easy_unescape(nullptr, text.c_str(), 0, nullptr), curl_free);
  return plain ? plain.get() : text;
}

}  // namespace delta::ml
