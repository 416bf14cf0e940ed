// Scores a model against labels, on the same seamless maps that classifying gives.
#pragma once

#include <string>

#include "ml/data/dataset.h"
#include "ml/metrics/confusion.h"

namespace delta {
class Engine;
}

namespace delta::ml {

struct Model;

struct Evaluation {
  ConfusionMatrix confusion;
  double cross_entropy = 0;  // the mean over the scored pixels, without class weights
};

// The weights are those that `engine` holds; `model.weights` is not used. `title` is for the progress bar.
Evaluation score_dataset(Engine& engine, const Model& model, const Dataset& dataset, const std::string& title);

}  // namespace delta::ml
