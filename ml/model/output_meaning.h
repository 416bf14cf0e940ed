// What the outputs of a model from another program mean: see docs/foreign-models.md.
#pragma once

#include <optional>
#include <vector>

#include "ml/model/model.h"

namespace delta::ml {

// A comparison that turns a score into a mask.
struct Threshold {
  double level = 0.5;
  bool includes_level = false;
  bool marks_lower = false;  // the mask is 1 below the level
};

// What a file or a user states, beside what the layers show.
struct OutputFacts {
  std::optional<bool> are_logits;
  // Whether each pixel is of the class of one output. Otherwise it may be of none.
  std::optional<bool> are_exclusive;
  std::optional<Threshold> threshold;
  // In the order of the outputs. There may be one more, for the pixels at which all outputs are low.
  std::vector<imagery::ClassDeclaration> classes;
};

// Gives the model its classes and its output's description, and perhaps a last layer. The model's meaning is left open
// if the facts allow two readings that give different maps. Classes that do not fit the outputs are passed over.
void interpret_outputs(const OutputFacts& facts, Model& model);

// Whether there is a class for each output, and one of them is called the background.
bool lists_background(const std::vector<imagery::ClassDeclaration>& classes, int64_t outputs);

// Whether each output stands for a class, and one more class for the pixels at which all are low.
bool is_multilabel(const Model& model);

}  // namespace delta::ml
