#include "runs/tracking/mlflow_mirror.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <tuple>
#include <utility>

#include "base/collect.h"
#include "base/environment.h"
#include "base/files/places.h"
#include "base/files/staging.h"
#include "base/url_secrets.h"
#include "base/wording.h"
#include "formats/model_file.h"
#include "runs/config/tracking_options.h"
#include "runs/folder/run_files.h"
#include "runs/tracking/series.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Value;

constexpr const char* kIdTag = "delta.run_id";
constexpr const char* kStatusTag = "delta.status";
// Their number, once all have been sent.
constexpr const char* kCompleteTag = "delta.parameters";
// Parameters cannot be written twice, so a later value is a tag with this before the parameter's key.
constexpr std::string_view kChangedTag = "delta.changed.";
constexpr const char* kUnset = "(unset)";
// Before a file's name: the size and time of the version that the server has.
constexpr const char* kSentTag = "delta.sent.";

// A request may hold 1 MB, which 30 of the longest texts stay under even if every character is escaped.
constexpr size_t kTextsPerBatch = 30;
constexpr size_t kPointsPerBatch = 1000;
constexpr size_t kMostTagBytes = 5000;

// The largest comes last.
constexpr std::array kSentFiles = {kRunConfigName, kMetricsFileName, kProgressFileName,
                                   kSplitFileName, kReportFileName,  kModelFileName};

// Protocol buffers may write a long number as text.
int64_t whole_number(const Value& value) { return std::strtoll(value.text().c_str(), nullptr, 10); }

int64_t milliseconds(double seconds) { return std::llround(seconds * 1000); }

Parameters texts_in(const Value& list) {
  Parameters texts;
  for (const Value& item : list.items()) texts[item.at("key").text()] = item.at("value").text();
  return texts;
}

std::vector<Value> items_of(const Parameters& texts) {
  std::vector<Value> items;
  for (const auto& [key, text] : texts) items.push_back(Value::map({{"key", key}, {"value", text}}));
  return items;
}

// What the server has of a run.
struct RemoteRun {
  explicit RemoteRun(const Value& run)
      : info(run.at("info")),
        id(info.at("run_id").text()),
        parameters(texts_in(run.at("data").at("params"))),
        tags(texts_in(run.at("data").at("tags"))) {
    for (const Value& metric : run.at("data").at("metrics").items()) {
      last_steps[metric.at("key").text()] = whole_number(metric.at("step"));
    }
  }

  bool is_deleted() const { return info.at("lifecycle_stage").text() == "deleted"; }
  bool was_written_to() const { return tags.contains(kStatusTag); }
  bool has_tag(const std::string& key, const std::string& text) const {
    return tags.contains(key) && tags.at(key) == text;
  }

  Value info;
  std::string id;
  Parameters parameters;
  Parameters tags;
  std::map<std::string, int64_t> last_steps;
};

std::string id_if_active(const MlflowClient& client, const Value& experiment) {
  if (experiment.at("lifecycle_stage").text() == "deleted") {
    throw MlflowFailure(
        fmt::format("the experiment '{}' was deleted at {}", printable(experiment.at("name").text()), client.uri()),
        "restore it, or name another with mlflow.experiment_name");
  }
  return experiment.at("experiment_id").text();
}

std::string checked_id(MlflowClient& client, const Experiment& wanted) {
  const auto mismatch = [&](const std::string& problem) {
    return MlflowFailure(fmt::format("MLFLOW_EXPERIMENT_ID is {}, but {}", printable(wanted.id), printable(problem)),
                         "correct or unset it, or set mlflow.experiment_name");
  };
  Value experiment;
  try {
    experiment = client.get("experiments/get", "experiment_id", wanted.id).at("experiment");
  } catch (const MlflowFailure& failure) {
    if (!failure.is_unknown_id()) throw;
    throw mismatch(client.uri() + " has no such experiment");
  }
  if (const std::string name = experiment.at("name").text(); !wanted.name.empty() && name != wanted.name)
    throw mismatch(fmt::format("that is '{}', and MLFLOW_EXPERIMENT_NAME is '{}'", name, wanted.name));
  return id_if_active(client, experiment);
}

std::string id_by_name(MlflowClient& client, const std::string& name) {
  try {
    return id_if_active(client, client.get("experiments/get-by-name", "experiment_name", name).at("experiment"));
  } catch (const MlflowFailure& failure) {
    if (failure.code != "RESOURCE_DOES_NOT_EXIST") throw;
  }
  try {
    return client.post("experiments/create", Value::map({{"name", name}})).at("experiment_id").text();
  } catch (MlflowFailure& failure) {
    // Jobs that start together all try to create it.
    if (failure.code == "RESOURCE_ALREADY_EXISTS") failure.may_pass = true;
    throw;
  }
}

std::optional<RemoteRun> find_run(MlflowClient& client, const StoredRun& run, const std::string& experiment) {
  const Value found =
      client.post("runs/search", Value::map({{"experiment_ids", Value::list({experiment})},
                                             {"filter", fmt::format("tags.`{}` = '{}'", kIdTag, run.record.id)},
                                             {"run_view_type", "ALL"}}));
  std::vector<RemoteRun> runs = collect(found.at("runs").items(), [](const Value& item) { return RemoteRun(item); });
  std::erase_if(runs, [](const RemoteRun& each) { return each.is_deleted() && !each.was_written_to(); });
  if (runs.empty()) return std::nullopt;
  std::ranges::sort(
      runs, {}, [](const RemoteRun& each) { return std::tuple(!each.was_written_to(), each.is_deleted(), each.id); });
  // A request to create the run may have been carried out long after it was given up and made again.
  for (size_t twin = 1; twin < runs.size(); ++twin) {
    if (!runs[twin].was_written_to()) client.post("runs/delete", Value::map({{"run_id", runs[twin].id}}));
  }
  if (runs[0].is_deleted()) {
    throw MlflowFailure(fmt::format("this run was deleted at {}", client.uri()),
                        "restore it there, or send it to another mlflow.experiment_name");
  }
  return runs[0];
}

RemoteRun create_run(MlflowClient& client, const StoredRun& run, const std::string& experiment) {
  Parameters tags = {{kIdTag, run.record.id}, {"mlflow.source.name", "delta"}, {"mlflow.source.type", "LOCAL"}};
  if (const std::string user = environment_variable("USER"); !user.empty()) tags["mlflow.user"] = user;
  const Value request = Value::map({{"experiment_id", experiment},
                                    {"run_name", name_of(run)},
                                    {"start_time", milliseconds(unix_seconds(run.record.started))},
                                    {"tags", Value::list(items_of(tags))}});
  return RemoteRun(client.post("runs/create", request).at("run"));
}

const char* mlflow_status(RunStatus status) {
  if (status == RunStatus::running) return "RUNNING";
  if (status == RunStatus::finished) return "FINISHED";
  return status == RunStatus::failed ? "FAILED" : "KILLED";
}

Value json_number(double number) {
  if (std::isfinite(number)) return number;
  return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}

bool follows_time_limit(std::string_view key) {
  return std::ranges::any_of(
      std::array{"train.time_limit", "train.pacing", "train.epochs", "train.total_steps", "train.optimizer"},
      [&](const char* start) { return key.starts_with(start); });
}

// Sends the differences between a run folder and the server's run.
class Update {
 public:
  Update(MlflowClient& client, const StoredRun& run, const RemoteRun& remote)
      : client_(client), run_(run), remote_(remote) {}

  void send_description() {
    Parameters tags = {{kStatusTag, to_string(run_.record.status)},
                       {"delta.folder", identity_of(run_.folder).string()},
                       {"delta.starts", std::to_string(run_.record.starts.size())}};
    if (!run_.record.error.empty() || remote_.tags.contains("delta.error")) {
      tags["delta.error"] =
          run_.record.error.empty() ? kUnset : without_url_secrets(run_.record.error).substr(0, kMostTagBytes);
    }
    send_tags(tags);
  }

  void send_parameters() {
    Parameters now = parameters_of(run_);
    // A parameter is written once, so those that a time limit still moves wait for the run's end.
    const bool is_paced =
        run_.record.status == RunStatus::running && !run_.config.at("train").at("time_limit").is_null();
    const auto waits = [&](const std::string& key) { return is_paced && follows_time_limit(key); };
    std::erase_if(now, [&](const auto& parameter) { return waits(parameter.first); });
    Parameters changes;
    for (const auto& [key, first] : remote_.parameters) {
      const std::string tag = std::string(kChangedTag) + key;
      const std::string text = now.contains(key) ? now.at(key) : kUnset;
      // Others may add parameters of their own to the run.
      if (waits(key) || (!now.contains(key) && !is_delta_parameter(key))) continue;
      if (text != first || remote_.tags.contains(tag)) changes[tag] = text;
    }
    send_tags(changes);
    Parameters added = now;
    std::erase_if(added, [&](const auto& parameter) { return remote_.parameters.contains(parameter.first); });
    send_batches("params", items_of(added), kTextsPerBatch);
    if (!is_paced) send_tags({{kCompleteTag, std::to_string(now.size())}});
  }

  // They go in the order of their steps, so the server's last step of a series tells all that it has.
  void send_metrics() {
    std::vector<Value> items;
    for (const Point& point : points_of(run_)) {
      const auto last = remote_.last_steps.find(point.name);
      if (last != remote_.last_steps.end() && point.step <= last->second) continue;
      items.push_back(Value::map({{"key", point.name},
                                  {"value", json_number(point.value)},
                                  {"timestamp", milliseconds(point.time)},
                                  {"step", point.step}}));
      if (items.size() == kPointsPerBatch) send_batches("metrics", std::exchange(items, {}), kPointsPerBatch);
    }
    send_batches("metrics", items, kPointsPerBatch);
  }

  void send_status() {
    Value request = Value::map({{"run_id", remote_.id}, {"status", mlflow_status(run_.record.status)}});
    bool differs = request["status"].text() != remote_.info.at("status").text();
    if (run_.record.status != RunStatus::running) {
      request["end_time"] = milliseconds(last_activity(run_));
      differs = differs || request["end_time"].integer() != whole_number(remote_.info.at("end_time"));
    }
    if (differs) client_.post("runs/update", request);
  }

  // Gives the server's refusal, which must not keep the rest of the run from it.
  std::optional<Error> send_files() {
    const std::string location = remote_.info.at("artifact_uri").text();
    const std::optional<std::string> address = client_.upload_address(location);
    if (!address) {
      return Error(
          fmt::format("MLflow at {} takes no files for this experiment, so they stay in the run folder", client_.uri()),
          "use a new mlflow.experiment_name, on a server that runs with --serve-artifacts");
    }
    try {
      for (const char* name : kSentFiles) send_file(run_.folder / name, *address);
    } catch (const MlflowFailure& failure) {
      if (failure.may_pass) throw;
      return Error(fmt::format("not all of the run's files were taken: {}", failure.what()),
                   "check the server's limit on uploads, and your right to make them");
    }
    return std::nullopt;
  }

 private:
  void send_file(const fs::path& file, const std::string& address) {
    if (is_bucket_url(file) && is_file(file)) return send_file(local_copy_of(file), address);
    std::error_code missing;
    const uintmax_t size = fs::file_size(file, missing);
    // A link in someone else's run could lead to any file.
    if (missing || fs::is_symlink(file, missing)) return;
    const std::string tag = kSentTag + file.filename().string();
    const std::string version = fmt::format(
        "{} bytes, version {:x}", size, static_cast<uint64_t>(fs::last_write_time(file).time_since_epoch().count()));
    if (remote_.has_tag(tag, version)) return;
    if (file.filename() == kRunConfigName) {
      client_.upload_text(kRunConfigName, without_url_secrets(read_file(file)), address);
    } else {
      client_.upload(file, address);
    }
    send_tags({{tag, version}});
  }

  void send_tags(Parameters tags) {
    std::erase_if(tags, [&](const auto& tag) { return remote_.has_tag(tag.first, tag.second); });
    send_batches("tags", items_of(tags), kTextsPerBatch);
  }

  void send_batches(const char* kind, const std::vector<Value>& items, size_t most) {
    for (size_t start = 0; start < items.size(); start += most) {
      const Value batch = config::list_of(std::span(items).subspan(start, std::min(most, items.size() - start)));
      client_.post("runs/log-batch", Value::map({{"run_id", remote_.id}, {kind, batch}}));
    }
  }

  MlflowClient& client_;
  const StoredRun& run_;
  const RemoteRun& remote_;
};

}  // namespace

Mirrored mirror_run(MlflowClient& client, const StoredRun& run, const Experiment& experiment, bool with_files) {
  if (run.record.id.empty()) {
    throw Error(fmt::format("the {} of '{}' has no valid id", kRunRecordName, run.folder.string()),
                fmt::format("make the run again with 'delta train {}'", (run.folder / kRunConfigName).string()));
  }
  const std::string id = experiment.id.empty() ? id_by_name(client, experiment.name) : checked_id(client, experiment);
  const std::optional<RemoteRun> found = find_run(client, run, id);
  const RemoteRun remote = found ? *found : create_run(client, run, id);
  Mirrored mirrored{printable(fmt::format("{}/#/experiments/{}/runs/{}", client.uri(), id, remote.id))};

  Update update(client, run, remote);
  update.send_description();
  update.send_parameters();
  update.send_metrics();
  // Whoever waits for FINISHED expects the model to be there. Any other end is worth telling before the files.
  if (run.record.status != RunStatus::finished) update.send_status();
  if (with_files || run.record.status != RunStatus::running) mirrored.files_refused = update.send_files();
  if (run.record.status == RunStatus::finished) update.send_status();
  return mirrored;
}

config::Config with_destination_of(const StoredRun& run, config::Config config) {
  for (const config::Member& stored : options_in(run.config)) {
    for (const auto* wanted : {&option::kMlflowUri, &option::kExperiment}) {
      if (stored.key == wanted->key && !config.find(*wanted)) config.apply(stored.key, stored.value);
    }
  }
  return config;
}

Parameters fetch_parameters(MlflowClient& client, const std::string& mlflow_run_id) {
  const RemoteRun remote(client.get("runs/get", "run_id", mlflow_run_id).at("run"));
  if (remote.tags.contains(kIdTag) && !remote.tags.contains(kCompleteTag)) {
    throw Error(fmt::format("the MLflow run {} does not have all of its parameters yet", mlflow_run_id),
                "wait for it, or send the rest with 'delta send RUN'");
  }
  Parameters parameters = remote.parameters;
  for (const auto& [tag, text] : remote.tags) {
    if (!tag.starts_with(kChangedTag)) continue;
    const std::string key = tag.substr(kChangedTag.size());
    parameters[key] = text;
    if (text == kUnset) parameters.erase(key);
  }
  return parameters;
}

}  // namespace delta::ml
