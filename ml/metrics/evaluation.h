// How a model's outputs compare with the truth of a dataset.
#pragma once

#include "ml/metrics/confusion.h"

namespace delta::ml {

// Means are over the scored pixels, without class weights.
struct Evaluation {
  ConfusionMatrix confusion;  // with one class, if the model has none
  // Without classes, in the units of the targets.
  double mean_squared_error = 0;
  double mean_absolute_error = 0;
  double mean_error = 0;  // output minus target
  // Of the labels less the mean of the task's units, which would swamp their variance.
  double mean_target = 0;
  double mean_squared_target = 0;
};

}  // namespace delta::ml
