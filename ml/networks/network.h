// A network as data: a checked list of layers with Keras 2's names, arguments and defaults.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "config/component.h"
#include "delta/tensor/shape.h"
#include "ml/networks/weights.h"

namespace delta::ml {

inline constexpr int64_t kMostLayers = 5000;

struct InputDescription;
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
  // At the start of a composite, the channels that it was made for.
  std::optional<int64_t> expected_channels;

  // "layer 'merge' (Concatenate)"
  std::string title() const;
};

// The first layer is the input, and the last is the output.
struct Network {
  std::vector<Layer> layers;
  // From Pretrained layers; else null.
  std::shared_ptr<const Weights> given_weights;
  std::shared_ptr<const InputDescription> given_inputs;
};

// Gives "conv2d", "conv2d_1" and so on, each only once.
class UniqueNames {
 public:
  explicit UniqueNames(std::set<std::string> taken = {}) : taken_(std::move(taken)) {}
  std::string take(const std::string& stem);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> serials_;
};

// What every layer takes.
struct CommonArguments {
  std::string name;  // empty if it has none
  config::Value inputs;
  bool trainable = true;
  bool training = true;
};

const config::OptionList& common_arguments();
CommonArguments take_common_arguments(config::Component& component);

// Reads a list of layers that is unrolled already.
Network read_layers(const config::Value& layers);

// The list that gives this network again, with every name, input and default spelled out.
config::Value layers_as_config(const Network& network);

// It takes the network's output, and gives the new one.
void append_layer(Network& network, const std::string& kind, config::Value arguments);

// The size of a chunk network's input. A fully convolutional network has none.
std::optional<Extent> chunk_size(const Network& network);

// In lower case, and "linear" for none.
std::string activation_of(const Layer& layer);
// For a classifier's network that is to give values which are no probabilities.
Network without_last_softmax(Network network);

// For the layer of that name, and for all within it if it was a composite or a nested model.
void set_trainable(Network& network, const std::string& layer, bool trainable);

// Those that Pretrained gives, and for the rest what their initializers do.
Weights initial_weights(const Network& network, const std::vector<WeightDeclaration>& declarations, uint64_t seed);

}  // namespace delta::ml
