// A trained model, which is all that classifying needs, and its files: see docs/model-format.md.
#pragma once

#include <filesystem>

#include "imagery/rasters/classes.h"
#include "ml/data/inputs.h"
#include "ml/networks/network_graph.h"
#include "ml/networks/weights.h"
#include "ml/tasks/quantity.h"

namespace delta::ml {

struct OutputDescription {
  enum class Kind {
    classes,         // channel i scores class i
    targets,         // each class was trained towards a row of values; with one channel, a binary score
    reconstruction,  // an autoencoder's copy of its preprocessed input; there are no classes
    quantity,        // one standardised value; there are no classes
  };
  Kind kind = Kind::classes;
  // Whether a network that ends in neither softmax nor sigmoid gives logits. Otherwise its output is taken as it is.
  bool logits = true;
  // For `targets`, by class. A pixel gets the class with the nearest row; an empty row is a class that is never given.
  std::vector<std::vector<double>> targets;
  Quantity quantity;  // for that kind
  // For `targets` of 0 and 1: the least output that counts as a 1.
  double threshold = 0.5;

  bool gives_quantity() const { return kind == Kind::quantity; }
  bool operator==(const OutputDescription&) const = default;
};

// Where a foreign model comes from. NASA DELTA's defaults apply only to its own.
enum class Maker { nasa_delta, keras, onnx };

struct Model {
  Network network;
  InputDescription inputs;
  imagery::ClassTable classes;
  Extent tile_size;  // in training
  Weights weights;
  OutputDescription output;
  // From another program: `inputs` and `classes` have only what its file states. load_model_for() completes them from
  // a config.
  bool is_foreign = false;
  Maker maker = Maker::nasa_delta;
  // Of a foreign model: two readings of its outputs give different maps, and `output` is only one of them.
  bool is_output_unclear = false;

  NetworkShape shape() const { return measure_network(network, std::ssize(inputs.bands), tile_size); }
};

// That of a foreign model, if its file states it. A Keras network that scales raw values needs none.
std::optional<Preprocessing> stated_preprocessing(const Model& model);

// Whether the name ends in .h5 or .hdf5.
bool names_hdf5(const std::filesystem::path& path);
bool names_onnx(const std::filesystem::path& path);

// In Keras's HDF5 format or as ONNX if its name says so, and otherwise in the .delta format. Equal models give equal
// bytes.
void save_model(const Model& model, const std::filesystem::path& path);

// The bytes that save_model() would write.
std::string encode_model(const Model& model, const std::filesystem::path& path);

// What a checkpoint holds beside its model. Any other reader passes over it, so a checkpoint serves as a model.
struct Attachments {
  std::map<std::string, const Weights*> groups;
  std::map<std::string, std::string> texts;
};

struct CheckpointContents {
  Model model;
  std::map<std::string, Weights> groups;  // without the empty ones
  std::map<std::string, std::string> texts;
};

void save_with_attachments(const Model& model, const Attachments& attachments, const std::filesystem::path& path);
// Errors are clauses about the file, for the caller to introduce.
CheckpointContents load_with_attachments(const std::filesystem::path& path);
// By its header alone.
bool has_attachments(const std::filesystem::path& path);

// `path` is a .delta file, a Keras .h5 file, a SavedModel folder or a run folder, whatever its name, or an .onnx file.
Model load_model(const std::filesystem::path& path);

// The same for Pretrained, which also takes a foreign model that gives no map, such as an encoder.
Model load_for_reuse(const std::filesystem::path& path);

// The weights of an .h5 file, with or without a network, given to `network`'s layers in Keras's order and not by name.
Weights load_weights_in_order(const std::filesystem::path& path, const Network& network,
                              const std::vector<WeightDeclaration>& declarations);

inline constexpr const char* kModelFileName = "model.delta";  // in a run folder

}  // namespace delta::ml
