// What is trained and towards what: a network with the loss, optimizer and metrics that the config gives it.
#pragma once

#include "ml/model/model.h"
#include "ml/optimizers/optimizer.h"
#include "ml/training/callbacks.h"
#include "ml/training/metrics.h"

namespace delta::ml {

// All that a step depends on, but for the size of its batch.
struct StepRecipe {
  Network network;
  Loss loss;
  Optimizer optimizer = read_optimizer("Adam");
  Objective objective;
  Metrics metrics;
};

// Refuses a network whose outputs do not suit the task or the loss.
StepRecipe read_recipe(const config::Config& config, Network network, const NetworkShape& shape, int64_t bands,
                       const imagery::ClassTable& classes, const TaskPtr& task);

OutputDescription output_of(const StepRecipe& recipe);

// The figures that a run of this recipe has, in the order of metrics.csv.
std::vector<FigureColumn> figure_columns(const StepRecipe& recipe);

// With every layer trainable that a callback will release, which takes the most memory. Checks the layers' names.
StepRecipe fully_released(StepRecipe recipe, const Callbacks& callbacks);

}  // namespace delta::ml
