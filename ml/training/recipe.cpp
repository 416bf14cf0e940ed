#include "ml/training/recipe.h"

#include <algorithm>

#include "ml/losses/targets.h"
#include "ml/options/training_options.h"

namespace delta::ml {

StepRecipe read_recipe(const config::Config& config, Network network, const NetworkShape& shape, int64_t bands,
                       const imagery::ClassTable& classes, const TaskPtr& task) {
  StepRecipe recipe{std::move(network), read_loss(config.get(option::kLoss)),
                    read_optimizer(config.get(option::kOptimizer))};
  const config::Location& last = recipe.network.layers.back().location;
  const int64_t outputs = shape.output_channels;
  const bool is_resumed = config.find(option::kResumeModel).has_value();
  recipe.objective = {.rows = task->accept({config, recipe.network, shape, recipe.loss, bands, classes, is_resumed}),
                      .takes_logits = takes_logits(recipe.loss),
                      .task = task};
  for (const imagery::MapClass& each : classes) recipe.objective.class_weights.push_back(each.weight);
  if (!task->has_classes) recipe.objective.class_weights = {1};
  check_loss_suits(recipe.loss, outputs);
  // Classifying would share such logits out by softmax, which keeps the best class but not the nearest target.
  if (takes_independent_logits(recipe.loss) && outputs > 1 && !shape.ends_in_sigmoid &&
      (!task->has_classes || !recipe.objective.rows.empty())) {
    throw last.error("the loss takes logits of outputs that do not exclude each other, which a model cannot record",
                     "end the network in a sigmoid");
  }
  if (shape.weights.empty()) throw last.error("the network has no weights to train", "add a Conv2D layer");
  recipe.metrics = read_metrics(config.value(option::kMetrics), classes, recipe.objective, outputs);
  return recipe;
}

OutputDescription output_of(const StepRecipe& recipe) {
  return {recipe.objective.task, recipe.objective.takes_logits, recipe.objective.rows};
}

std::vector<FigureColumn> figure_columns(const StepRecipe& recipe) {
  std::vector<FigureColumn> columns = {{"loss"}};
  for (const ScoreName& score : recipe.objective.task->scores)
    columns.push_back({"val_" + score.name, score.higher_is_better, true});
  columns.push_back({"val_loss", false, true});
  for (const Metric& metric : recipe.metrics) {
    columns.push_back({metric.name, metric.higher_is_better});
    std::string validated = "val_" + metric.name;
    if (std::ranges::count(columns, validated, &FigureColumn::name) == 0) {
      columns.push_back({std::move(validated), metric.higher_is_better, true});
    }
  }
  return columns;
}

StepRecipe fully_released(StepRecipe recipe, const Callbacks& callbacks) {
  for_each_trainable_change(callbacks, [&](const TrainableChange& change) {
    Network changed = recipe.network;
    set_trainable(changed, change.layer, change.trainable);
    if (change.trainable) recipe.network = std::move(changed);
  });
  return recipe;
}

}  // namespace delta::ml
