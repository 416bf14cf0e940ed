// Scores the weights in an engine on validation data, with the run's own loss and metrics.
#pragma once

#include "delta/engine.h"
#include "ml/metrics/confusion.h"
#include "ml/prediction/scoring.h"
#include "ml/training/calibration.h"
#include "ml/training/training_plan.h"

namespace delta::ml {

struct Validation {
  ConfusionMatrix confusion;
  Figures figures;
  std::optional<Calibration> calibration;  // for a model of classes that makes enough mistakes, if no class is scarce
  Evidence evidence;
};

// Of the validation data, or else the test data. The loss leaves out the network's penalties.
Validation validate(Engine& engine, const Model& model, const TrainingPlan& plan, const Datasets& data,
                    bool of_test_data, const WorkShare& share);

// Figures besides those of the confusion matrix, pooled over the pieces that it is given.
struct MetricTally {
  std::function<void(const ScoredPiece&)> add;
  std::function<Figures()> figures;
};

// Checks a list that is written as train.metrics, and gives what makes tallies of those for a model's maps.
std::function<MetricTally()> metric_tallies(const config::Value& value, const Model& model);

}  // namespace delta::ml
