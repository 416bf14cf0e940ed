#include "cluster/jobs/job_environment.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <sstream>

#include "base/collect.h"
#include "base/environment.h"
#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "cluster/jobs/job_options.h"
#include "config/json.h"

namespace delta::ml {
namespace {

using config::Value;

Error malformed(const char* variable, std::string_view fault) {
  return Error(fmt::format("the variable {} cannot be read: {}", variable, fault),
               R"(unset it, or give JSON such as {"cluster": {"chief": ["host:2222"]}, "task": {"trial": "1"}})");
}

// Null if it is absent.
Value map_in(const Value& parent, const char* key, const char* variable) {
  const Value& found = parent.at(key);
  if (!found.is_null() && !found.is_map()) throw malformed(variable, fmt::format("its '{}' is no object", key));
  return found;
}

void take_trial(const std::string& trial, const char* variable, JobEnvironment& environment) {
  if (trial.empty()) return;
  if (trial.starts_with('.') || trial.find('/') != std::string::npos || printable(trial) != trial) {
    throw Error(fmt::format("{} names the trial '{}', which cannot be a folder's name", variable, printable(trial)),
                "name it with digits or letters");
  }
  if (!environment.trial.empty() && environment.trial != trial) {
    throw Error(fmt::format("{} names the trial '{}', but TF_CONFIG names '{}'", variable, trial, environment.trial),
                "unset one of them");
  }
  environment.trial = trial;
}

void read_cluster(const char* variable, JobEnvironment& environment) {
  const std::string text = environment_variable(variable);
  if (text.empty()) return;
  Value description;
  try {
    description = config::parse_json(text);
  } catch (const Error&) {
    // The parser's message may quote the text, which holds the job's arguments.
    throw malformed(variable, "it is not JSON");
  }
  if (!description.is_map()) throw malformed(variable, "it is no JSON object");
  const Value cluster = map_in(description, "cluster", variable);
  int64_t tasks = 0;
  // A type's tasks are a list of addresses, or a map from their indices.
  for (const auto& [type, addresses] : cluster.members())
    tasks += addresses.is_scalar() ? 1 : std::ssize(addresses.items()) + std::ssize(addresses.members());
  if (environment.cluster_variable.empty() || tasks > environment.tasks) environment.cluster_variable = variable;
  environment.tasks = std::max(environment.tasks, tasks);

  const Value trial = map_in(description, "task", variable).at("trial");
  if (trial.is_null()) return;
  if (!trial.is_scalar()) throw malformed(variable, "its trial is neither a text nor a number");
  take_trial(trial.text(), variable, environment);
}

std::string plain_name(const std::string& column) { return column.starts_with("val_") ? column.substr(4) : column; }

}  // namespace

bool JobEnvironment::is_of_job() const {
  return !cluster_variable.empty() || !trial.empty() || !model_folder.empty() || !checkpoint_folder.empty() ||
         !tensorboard_folder.empty() || !metric_file.empty();
}

JobEnvironment read_job_environment() {
  JobEnvironment environment{.model_folder = environment_variable("AIP_MODEL_DIR"),
                             .checkpoint_folder = environment_variable("AIP_CHECKPOINT_DIR"),
                             .tensorboard_folder = environment_variable("AIP_TENSORBOARD_LOG_DIR"),
                             .metric_file = environment_variable("CLOUD_ML_HP_METRIC_FILE"),
                             .metric_tag = environment_variable("CLOUD_ML_HP_METRIC_TAG")};
  read_cluster("TF_CONFIG", environment);
  read_cluster("CLUSTER_SPEC", environment);
  constexpr const char* kTrialVariable = "CLOUD_ML_TRIAL_ID";
  if (environment.trial.empty()) take_trial(environment_variable(kTrialVariable), kTrialVariable, environment);
  return environment;
}

void refuse_tasks_without_mpi(const JobEnvironment& environment, int ranks) {
  if (environment.tasks <= 1 || ranks > 1) return;
  throw Error(fmt::format("{} lists {} tasks, but MPI has not started this one, so each would train alone and write "
                          "over the others",
                          environment.cluster_variable, environment.tasks),
              "ask for one machine, with several GPUs if need be; or have only the first task run 'mpirun delta train' "
              "over all the hosts");
}

TuningMetric choose_tuning_metric(const config::Config& config, const JobEnvironment& environment,
                                  const std::vector<std::string>& columns) {
  const std::string& tag = environment.metric_tag;
  const std::optional<std::string> asked = config.find(option::kJobMetric);
  const std::vector<std::string> wishes = asked         ? std::vector{*asked}
                                          : tag.empty() ? std::vector<std::string>{"mean_iou", "rmse", "loss"}
                                                        : std::vector{tag};
  const std::vector<std::string> names = collect(columns, plain_name);
  for (const std::string& wish : wishes) {
    auto found = std::ranges::find(names, plain_name(wish));
    if (found == names.end()) found = std::ranges::find(names, plain_name(lower_case(wish)));
    if (found != names.end()) return {columns[found - names.begin()], tag.empty() ? wish : tag};
  }
  // Another figure than the service expects may even have the other direction.
  const std::string hint = "set job.metric to one of " + join(names);
  if (asked) throw config.error(option::kJobMetric, fmt::format("this run has no figure '{}'", *asked), hint);
  throw Error(fmt::format("the tuning service asks for '{}', which is no figure of this run", printable(tag)), hint);
}

void report_to_tuner(const JobEnvironment& environment, const std::string& tag, double value, int64_t step,
                     const std::string& checkpoint) {
  constexpr size_t kLinesKept = 100;
  std::deque<std::string> lines;
  if (is_file(environment.metric_file)) {
    std::istringstream text(read_file(environment.metric_file));
    for (std::string line; std::getline(text, line);) lines.push_back(line);
  }
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  lines.push_back(config::to_json(config::Value::map({{"timestamp", now.count()},
                                                      {"trial", environment.trial.empty() ? "0" : environment.trial},
                                                      {"global_step", std::to_string(step)},
                                                      {"checkpoint_path", checkpoint},
                                                      {tag, fmt::format("{}", value)}})));
  while (lines.size() > kLinesKept) lines.pop_front();
  write_file(environment.metric_file, join({lines.begin(), lines.end()}, "\n") + "\n");
}

}  // namespace delta::ml
