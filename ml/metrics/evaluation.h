// How a model's outputs compare with the truth of a dataset.
#pragma once

#include "ml/metrics/confusion.h"
#include "ml/metrics/evidence.h"

namespace delta::ml {

// Means are over the scored pixels, without class weights.
struct Evaluation {
  ConfusionMatrix confusion;  // with one class, if the model has none
  Evidence evidence;
  // Without classes, in the units of the targets.
  double mean_squared_error = 0;
  double mean_absolute_error = 0;
  std::vector<PixelSums> scenes;  // in the dataset's order, if they were asked for
};

}  // namespace delta::ml
