#include "cluster/jobs/job_environment.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/environment.h"
#include "base/wording.h"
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
  const Value* found = parent.find(key);
  if (found == nullptr || found->is_null()) return {};
  if (!found->is_map()) throw malformed(variable, fmt::format("its '{}' is no object", key));
  return *found;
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

  const Value task = map_in(description, "task", variable);
  const Value* trial = task.find("trial");
  if (trial == nullptr || trial->is_null()) return;
  if (!trial->is_scalar()) throw malformed(variable, "its trial is neither a text nor a number");
  take_trial(trial->text(), variable, environment);
}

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

}  // namespace delta::ml
