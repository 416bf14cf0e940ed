// The plan: what delta works out from the data and the machine for the keys that the user left unset. It is written
// into the config, and training reads only the config, so the saved config repeats the run.
#pragma once

#include <optional>

#include "config/config.h"
#include "ml/architectures/network_source.h"
#include "ml/data/dataset.h"
#include "ml/data/sampler.h"
#include "ml/options/training_options.h"
#include "ml/training/training_plan.h"
#include "ml/training/training_step.h"

namespace delta::ml {

struct Plan : TrainingPlan {
  bool decays_strongly = false;
  int64_t usual_batch = 0;  // if memory allows
};

// The part that needs no data. It also checks the network, loss and optimizer, so that slips show at once.
void plan_recipe(config::Config& config, const NetworkSource& source);

// What shapes a network.
struct DataOutline {
  int64_t bands = 0;
  imagery::ClassTable classes;  // if the task has any
  std::optional<Extent> largest_scene;
  TaskPtr task = classes_task();
  // What suits the network, if it was planned or has been trained before.
  std::optional<Extent> tile;
  int64_t batch_pixels = 0;
  bool invites_memorising = false;
};

DataOutline outline_of(const Dataset& dataset);

// The network and its tiles, in batches of the usual size.
Plan fit_network(config::Config& config, const NetworkSource& source, const DataOutline& data);

// Adds all the rest. `validation` is null if there is none.
void complete_plan(config::Config& config, Plan& plan, const Dataset& training, const Dataset* validation,
                   Engine& engine);

// Replaces the time limit by the length that it led to.
void record_total_steps(config::Config& config, TrainingPlan& plan, int64_t total_steps);

// About how many training steps take as long as scoring `dataset` once.
double scoring_cost(const TrainingPlan& plan, const Dataset& dataset);

}  // namespace delta::ml
