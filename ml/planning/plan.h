// The planner works out the keys that the user left unset, from the data and the machine. It reads no data, logs
// nothing and changes no config. docs/plan.md explains its rules.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "ml/architectures/network_source.h"
#include "ml/planning/starting_point.h"
#include "ml/planning/survey.h"
#include "ml/splits/hold_out.h"

namespace delta::ml {

// Another program's defaults. They apply to a config that does not use delta's recipe (`train.plan: false`).
struct Defaults {
  std::string program;
  Extent tile;
  int64_t batch = 0;
  int64_t epochs = 0;
  int64_t validation_samples = 0;
  std::string metric;
};

// A quick run is small and short, for when a rough model will do.
enum class Effort { full, quick };

// What the user asked for, with the files that it names loaded.
struct PlanRequest {
  config::Config config;
  Defaults defaults;
  NetworkSource network;  // the config's
  StartingPoint start;
  Effort effort = Effort::full;
};

struct Machine {
  int members = 1;  // GPUs or ranks that share a batch
  int threads = 1;  // of each
  bool has_gpu = false;
  // The largest batch, up to that of `images`, that there is memory to train on.
  std::function<int64_t(const StepRecipe& recipe, const Shape& images)> largest_batch;
};

struct Decision {
  const config::AnyOption* key;
  config::Value value;  // null unsets the key
  std::string reason;
};
using Decisions = std::vector<Decision>;

// A note for the user, or a warning if it has a hint.
struct Remark {
  std::string message;
  std::string hint;
};

struct Plan : TrainingPlan {
  Decisions decisions;  // a later one for the same key wins
  std::vector<Remark> remarks;
  NetworkSource source;

  // For the survey.
  std::optional<InputDescription> given_inputs;  // those of a model that is built on
  std::optional<Preprocessing> preprocessing;    // if the bands need more than to be standardised
  SpotChecks spot_checks;
  std::optional<Split> split;  // if validation data is to be held out

  // For later rules.
  std::optional<Extent> preferred_tile;
  int64_t batch_pixels = 0;    // if memory allows
  int64_t steps_per_pass = 0;  // over all tiles; 0 for a run that only validates
  bool is_prone_to_overfitting = false;
};

// How the data is read and split is itself planned, so the plan is made in stages, between which the survey grows.
enum class Stage {
  recipe,    // needs only the request
  reading,   // likewise; says how to survey the training data
  sizing,    // needs the training data and its spot checks
  network,   // needs the numbers of bands and classes
  split,     // says what to hold out for validation
  schedule,  // needs the whole survey
};

// Applies the rules of one stage. The same arguments always give the same plan.
void extend_plan(Plan& plan, Stage stage, const PlanRequest& request, const Survey& survey = {},
                 const Machine& machine = {});

// The only way in which a planned value gets into a config. The saved config thereby repeats the run.
void write_plan(const Decisions& decisions, config::Config& config);

// What a run has before its first step.
struct Preparation {
  Survey data;
  Plan plan;
};

// The plan's warm-up for a run of so many steps.
int64_t planned_warmup(int64_t total_steps);
// Whether a time limit may still move the warm-up.
bool has_open_warmup(const config::Config& config, const TrainingPlan& plan);

// Makes the length and the warm-up those of the plan's last pace.
Decisions plan_pacing(TrainingPlan& plan);
// At the end of a run, puts its length in place of its time limit.
Decisions settle_length(TrainingPlan& plan);

// Puts plain layers in place of all that they were made from.
Decisions plain_layers(const config::Config& config, const config::Value& layers);

// The split that a config states, once it has the plan's share and gap.
Split split_in(const config::Config& config);

// Refuses keys of cross-validation that contradict each other or the rest.
void check_folds(const config::Config& config);

}  // namespace delta::ml
