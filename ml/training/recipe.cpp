#include "ml/training/recipe.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "ml/losses/targets.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "ml/tasks/quantity_recipe.h"

namespace delta::ml {
namespace {

using config::Config;

Objective reconstruction_objective(const StepRecipe& recipe, int64_t outputs, int64_t bands) {
  if (outputs != bands) {
    throw recipe.network.layers.back().location.error(
        fmt::format("an autoencoder gives back its {}, but this network gives {} for each pixel",
                    count_of(bands, "band"), count_of(outputs, "value")),
        "give its last convolution 'filters: num_bands'");
  }
  return {.class_weights = {1}, .reconstructs = true};
}

Objective class_objective(const Config& config, const StepRecipe& recipe, int64_t outputs,
                          const imagery::ClassTable& classes) {
  const std::optional<TargetRows> rows = target_rows(recipe.loss, classes, outputs);
  if (!rows) {
    throw recipe.network.layers.back().location.error(
        fmt::format("the network gives {} for each pixel, but there are {}", count_of(outputs, "value"),
                    count_of(std::ssize(classes), "class", "classes")),
        config.find(option::kResumeModel)
            ? "to change a model's classes, start from it with --init"
            : "give its last convolution 'filters: num_classes'; or use a Mapped loss, or --autoencoder");
  }
  Objective objective{.rows = *rows};
  for (const imagery::MapClass& each : classes) objective.class_weights.push_back(each.weight);
  if (std::ranges::max(objective.class_weights) == 0) {
    throw config.error(option::kClasses, "every class has weight 0", "give some a weight");
  }
  return objective;
}

}  // namespace

StepRecipe read_recipe(const Config& config, Network network, const NetworkShape& shape, int64_t bands,
                       const imagery::ClassTable& classes, const std::optional<Quantity>& quantity) {
  StepRecipe recipe{std::move(network), read_loss(config.get(option::kLoss)),
                    read_optimizer(config.get(option::kOptimizer))};
  const config::Location& last = recipe.network.layers.back().location;
  const int64_t outputs = shape.output_channels;
  const bool reconstructs = config.get(option::kAutoencoder);
  recipe.objective = reconstructs ? reconstruction_objective(recipe, outputs, bands)
                     : quantity   ? quantity_objective(*quantity, recipe.network, shape, recipe.loss)
                                  : class_objective(config, recipe, outputs, classes);
  recipe.objective.takes_logits = takes_logits(recipe.loss);
  check_loss_suits(recipe.loss, outputs, reconstructs);
  // Classifying would share such logits out by softmax, which keeps the best class but not the nearest target.
  if (takes_independent_logits(recipe.loss) && outputs > 1 && !shape.ends_in_sigmoid &&
      (reconstructs || !recipe.objective.rows.empty())) {
    throw last.error("the loss takes logits of outputs that do not exclude each other, which a model cannot record",
                     "end the network in a sigmoid");
  }
  if (shape.weights.empty()) throw last.error("the network has no weights to train", "add a Conv2D layer");
  recipe.metrics = read_metrics(config.value(option::kMetrics), classes, recipe.objective, outputs);
  return recipe;
}

OutputDescription output_of(const StepRecipe& recipe) {
  using Kind = OutputDescription::Kind;
  const Objective& objective = recipe.objective;
  if (objective.quantity) return {.kind = Kind::quantity, .logits = false, .quantity = *objective.quantity};
  const Kind of_classes = objective.rows.empty() ? Kind::classes : Kind::targets;
  return {objective.reconstructs ? Kind::reconstruction : of_classes, objective.takes_logits, objective.rows};
}

std::vector<FigureColumn> figure_columns(const StepRecipe& recipe) {
  std::vector<FigureColumn> columns = {{"loss"}};
  if (recipe.objective.quantity) {
    columns.insert(
        columns.end(),
        {{"val_rmse", false, true}, {"val_mae", false, true}, {"val_bias", false, true}, {"val_r2", true, true}});
  } else if (!recipe.objective.reconstructs) {
    columns.insert(columns.end(), {{"val_accuracy", true, true}, {"val_mean_iou", true, true}});
  }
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
