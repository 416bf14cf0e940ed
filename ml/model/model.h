// A trained model, which is all that classifying needs.
#pragma once

#include <filesystem>
#include <functional>

#include "imagery/rasters/classes.h"
#include "ml/data/inputs.h"
#include "ml/networks/network_graph.h"
#include "ml/networks/weights.h"
#include "ml/splits/trained_ground.h"
#include "ml/tasks/task.h"

namespace delta::ml {

struct OutputDescription {
  TaskPtr task = classes_task();
  // Whether a network that ends in neither softmax nor sigmoid gives logits. Otherwise its output is taken as it is.
  bool logits = true;
  // By class, the values that it was trained towards, unless each has an output of its own. A pixel gets the class with
  // the nearest row; an empty row is a class that is never given.
  std::vector<std::vector<double>> targets;
  // For `targets` of 0 and 1: the least output that counts as a 1.
  double threshold = 0.5;
  // By class, its share of the training pixels. Empty if that is not known.
  std::vector<double> class_shares;

  // Whether output i scores class i.
  bool scores_classes() const { return task->has_classes && targets.empty(); }
  bool operator==(const OutputDescription&) const = default;
};

// Whose conventions fill in what a foreign model's file leaves unsaid. With none, a config has to.
enum class Maker { none, keras, onnx };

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
  Maker maker = Maker::none;
  // Of a foreign model: two readings of its outputs give different maps, and `output` is only one of them.
  bool is_output_unclear = false;
  TrainedGround trained_ground;  // its own, and that of the models that it started from

  bool has_classes() const { return output.task->has_classes; }
  NetworkShape shape() const { return measure_network(network, std::ssize(inputs.bands), tile_size); }
};

// Without weights, classes or a tile size. It takes the bands of a file as they come.
Model foreign_model(Network network);

// That of a foreign model, if its file states it. A Keras network that scales raw values needs none.
std::optional<Preprocessing> stated_preprocessing(const Model& model);

// Throws unless the weights are finite, and are exactly those that are declared. Errors are clauses about the model.
void check_weights(const Weights& weights, const std::vector<WeightDeclaration>& declarations);
// The same for a model's, and that its network has the outputs that it describes.
void check_model(const Model& model);

// Gives the model that a config names. It is passed down from where file formats are known.
using ModelLoader = std::function<Model(const std::filesystem::path&)>;

}  // namespace delta::ml
