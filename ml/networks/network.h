// A network as data: a checked list of layers with Keras 2's names, arguments and defaults.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace delta::ml {

inline constexpr int64_t kMostLayers = 5000;

struct LayerKind;

struct Layer {
  const LayerKind* kind;
  std::string name;
  std::vector<size_t> inputs;  // earlier layers
  config::Config arguments;
  config::Location location;
  // A batch norm that is not trainable also uses its stored statistics, as in Keras.
  bool trainable = true;
  // False has batch norm, dropout and noise behave as in inference, also in training.
  bool training = true;

  // "layer 'merge' (Concatenate)"
  std::string title() const;
};

// The first layer is the input, and the last is the output.
struct Network {
  std::vector<Layer> layers;
};

// Reads a list of layers that is unrolled already.
Network read_layers(const config::Value& layers);

// The list that gives this network again, with every name, input and default spelled out.
config::Value layers_as_config(const Network& network);

}  // namespace delta::ml
