// Scores the weights in an engine on validation data, with the run's own loss and metrics.
#pragma once

#include "delta/engine.h"
#include "ml/data/dataset.h"
#include "ml/metrics/confusion.h"
#include "ml/prediction/map_scores.h"
#include "ml/training/calibration.h"
#include "ml/training/recipe.h"

namespace delta::ml {

struct Validation {
  ConfusionMatrix confusion;
  Figures figures;
  std::optional<Calibration> calibration;  // for a model of classes that makes enough mistakes
};

// The loss leaves out the network's penalties. `title` is for the progress bar.
Validation validate(Engine& engine, const Model& model, const StepRecipe& recipe, const Dataset& dataset,
                    const std::string& title, bool calibrates);

// Checks a list that is written as train.metrics, and gives what makes tallies of those for a model's maps.
std::function<MetricTally()> metric_tallies(const config::Value& value, const Model& model);

}  // namespace delta::ml
