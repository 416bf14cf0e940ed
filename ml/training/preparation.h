// All that comes before the first step: the network's source, the surveyed data and the plan.
#pragma once

#include <optional>

#include "ml/training/plan.h"

namespace delta::ml {

struct Datasets {
  Dataset training;
  std::optional<Dataset> validation;
  std::optional<Dataset> test;
};

struct Preparation {
  NetworkSource source;
  Datasets data;
  Plan plan;
};

// Writes the plan into `config`. It does not refuse a batch that is too large for memory.
Preparation prepare_training(config::Config& config, Engine& engine);

}  // namespace delta::ml
