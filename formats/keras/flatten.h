// Turns Keras's JSON for a model, with its nested models and shared layers, into one list of plain layers.
#pragma once

#include <string>
#include <vector>

#include "config/value.h"

namespace delta::ml::keras {

struct FlatLayer {
  std::string kind;    // Keras's class
  std::string name;    // "outer/inner" in a nested model; unique
  std::string origin;  // its name without the number that tells the uses of a shared layer apart
  std::string group;   // the layer of the outermost model that it is, or is part of
  config::Value arguments;
  std::vector<size_t> inputs;  // earlier layers
  bool trainable = true;
  bool training = true;
};

// In Keras's order, with only the layers that the output needs. The first is the input and the last is the output.
std::vector<FlatLayer> flatten(const config::Value& model);

}  // namespace delta::ml::keras
