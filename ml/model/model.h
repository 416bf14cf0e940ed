// A trained model, which is all that classifying needs, and its file, the .delta format of docs/model-format.md.
#pragma once

#include <filesystem>

#include "imagery/classes.h"
#include "ml/data/inputs.h"
#include "ml/networks/network_graph.h"
#include "ml/networks/weights.h"

namespace delta::ml {

// Output channel i of the network is class i.
struct Model {
  Network network;
  InputDescription inputs;
  imagery::ClassTable classes;
  Extent tile_size;  // in training
  Weights weights;

  NetworkShape shape() const { return measure_network(network, std::ssize(inputs.bands), tile_size); }
};

// Equal models give equal bytes.
void save_model(const Model& model, const std::filesystem::path& path);

// `path` is a .delta file, or a run folder.
Model load_model(const std::filesystem::path& path);

inline constexpr const char* kModelFileName = "model.delta";  // in a run folder

}  // namespace delta::ml
