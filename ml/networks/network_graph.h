// Turns a network into graph nodes for one size of input, and finds the sizes that it can take.
#pragma once

#include <optional>
#include <vector>

#include "delta/graph/footprint.h"
#include "delta/graph/graph.h"
#include "ml/networks/network.h"
#include "ml/networks/weights.h"

namespace delta::ml {

// Names of a program's inputs and outputs.
inline constexpr const char* kImagesInput = "images";
inline constexpr const char* kRandomKeyInput = "random_key";
inline constexpr const char* kBatchKeyInput = "batch_key";  // the random key as the batch's first sample has it
inline constexpr const char* kKlWeightInput = "kl_weight";  // a scalar: 0 in the first epoch, and then 1
inline constexpr const char* kProbabilitiesOutput = "probabilities";

enum class Mode { training, inference };

struct NetworkValues {
  struct Assignment {
    Value weight;
    Value value;
  };

  Value images;
  // Both are (batch, rows, columns, channels). `logits` is the input of a last softmax or sigmoid, or else the output.
  Value output;
  Value logits;
  bool ends_in_softmax = false;
  bool ends_in_sigmoid = false;
  // In training, a scalar for the caller to add to the loss: regularizers, and KL terms times kKlWeightInput.
  std::optional<Value> penalty;
  std::vector<WeightDeclaration> weights;
  std::vector<Value> trainable;
  // For the caller to add after everything that reads those weights.
  std::vector<Assignment> assignments;
  std::optional<Value> random_key;
  std::optional<Value> batch_key;
};

// `images` is (batch, rows, columns, bands). An error names the layer and its line.
NetworkValues add_network(Graph& graph, const Network& network, const Shape& images, Mode mode);

// From kImagesInput to kProbabilitiesOutput. Weights come from the engine's store: see store_weights().
// With `logits`, a softmax is added if the network ends in none and in no sigmoid; or for one channel, a sigmoid.
Graph inference_graph(const Network& network, const Shape& images, bool logits = true);

struct NetworkShape {
  Extent output;  // centred on the tile
  int64_t output_channels = 0;
  bool ends_in_softmax = false;
  bool ends_in_sigmoid = false;
  // Not local for a chunk network, or one that needs all of its input.
  Footprint footprint;
  std::vector<WeightDeclaration> weights;

  // As Keras counts them, stored statistics included.
  int64_t parameters() const;
};

// What the network makes of one tile. If the tile does not suit it, the error names a size that does.
NetworkShape measure_network(const Network& network, int64_t bands, Extent tile);

// Also of a network that gives no map.
std::vector<WeightDeclaration> declared_weights(const Network& network);

// The smallest tile that suits the network and is no smaller than `least`.
Extent fitting_tile(const Network& network, int64_t bands, Extent least);

}  // namespace delta::ml
