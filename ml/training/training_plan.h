// All that the training loop needs to know of a run: what it trains, on which batches, and for how long.
#pragma once

#include <cstdint>
#include <optional>

#include "ml/data/dataset.h"
#include "ml/data/sampler.h"
#include "ml/options/training_options.h"
#include "ml/splits/hold_out.h"
#include "ml/training/recipe.h"

namespace delta::ml {

struct Datasets {
  Dataset training;
  std::optional<Dataset> validation;
  std::optional<Dataset> test;
  bool is_held_out = false;               // the validation data, from the training data
  SplitLayout layout;                     // of that split
  std::vector<int64_t> confined_classes;  // as in HeldOut
  // What the weights had been trained on before this split was made, and the same with the training data.
  TrainedGround earlier_ground;
  TrainedGround trained_ground;
};

struct TrainingPlan {
  StepRecipe recipe;
  Callbacks callbacks;
  NetworkShape shape;
  Shape images;  // of a batch
  SamplingSettings sampling;
  int64_t steps_per_epoch = 0;
  // Before the run it is unset if only the time limit decides, and with both it is the most. Then it follows `pacing`.
  std::optional<int64_t> total_steps;
  std::optional<double> time_limit;
  Pacing pacing;               // empty unless a time limit decides, or has decided
  int64_t validate_every = 0;  // steps; 0 without validation
  int64_t log_every = 0;       // steps between rows of progress.csv; 0 for only those of metrics.csv
  Keep keep = Keep::last;
  bool calibrates = false;
};

}  // namespace delta::ml
