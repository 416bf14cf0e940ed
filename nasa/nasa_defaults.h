// What NASA DELTA trains with where a config says nothing.
#pragma once

#include "ml/planning/plan.h"

namespace delta::ml {

inline Defaults nasa_defaults() {
  return {.program = "NASA DELTA",
          .tile = {256, 1024},
          .batch = 500,
          .epochs = 5,
          .validation_samples = 1000,
          .metric = "sparse_categorical_accuracy"};
}

}  // namespace delta::ml
