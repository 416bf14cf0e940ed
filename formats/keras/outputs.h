// What a Keras file says about its outputs: by the loss that it was compiled with, and by its last layers.
#pragma once

#include <string>
#include <vector>

#include "formats/keras/flatten.h"
#include "ml/model/output_meaning.h"

namespace delta::ml::keras {

struct RecordedLoss {
  std::string name;  // in lower case, without underscores; empty if the file has none
  config::Value arguments;
};

// From Keras's `training_config`.
RecordedLoss recorded_loss(const config::Value& training);

bool compares_images(const std::string& loss);

struct Ending {
  OutputFacts facts;
  std::vector<imagery::ClassDeclaration> mask_classes;  // the two values that a threshold gives
  bool is_rounding = false;
};

// Takes off a last threshold, argmax or logarithm of a softmax, so that the scores before it give probabilities.
Ending take_ending(std::vector<FlatLayer>& layers);

// Takes off a last Reshape that lines the pixels up or drops the one channel, as some losses want it.
void restore_map_shape(Network& network);

// For a model that is not NASA DELTA's.
void describe_output(const Ending& ending, const RecordedLoss& loss, Model& model);

}  // namespace delta::ml::keras
