// What a kind of layer is: its arguments, and a function that builds its graph nodes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/component.h"
#include "delta/graph/graph.h"
#include "ml/networks/network_graph.h"

namespace delta::ml {

// What a layer's function works with. Its errors continue a sentence that starts with the layer: "needs ...".
class LayerBuilder {
 public:
  LayerBuilder(Graph& target, const Network& network, size_t index, const std::vector<Value>& outputs, Mode mode,
               NetworkValues& values);

  template <class T>
  T get(const config::Option<T>& argument) const {
    return layer.arguments.get(argument);
  }
  Extent extent(const config::Option<std::array<int64_t, 2>>& argument) const;

  Value input() const { return inputs.at(0); }
  int64_t input_channels() const { return graph.shape(input()).channels(); }
  const std::string& input_name(size_t index) const { return network_.layers[layer.inputs[index]].name; }
  bool is_training() const { return mode_ == Mode::training; }

  Value images() const { return values_.images; }
  Value weight(const std::string& name, std::vector<int64_t> shape, Initializer initializer, bool trainable = true);
  // Has a weight that is not trainable take this value at the end of the step.
  void assign_after_step(Value weight, Value value) { values_.assignments.push_back({weight, value}); }
  Value random_key();

  Graph& graph;
  const Layer& layer;
  std::vector<Value> inputs;

 private:
  const Network& network_;
  Mode mode_;
  NetworkValues& values_;
};

enum class Arity { none, one, several };

struct LayerKind {
  std::string name;          // "Conv2D"
  std::string default_name;  // of such a layer: "conv2d"
  config::Schema arguments;  // besides name and inputs
  Value (*build)(LayerBuilder&);
  Arity arity = Arity::one;
};

// Each family is in the file of its name under layers/.
std::vector<LayerKind> activation_layers();
std::vector<LayerKind> convolution_layers();
std::vector<LayerKind> normalization_layers();
std::vector<LayerKind> structure_layers();

const std::vector<LayerKind>& layer_kinds();
const LayerKind& find_layer_kind(const config::Component& component);

// The bands that the network's Input layer takes.
int64_t input_bands(const Network& network);

// Arguments that several families take.
using Activation = Value (*)(Graph&, Value);
config::Type<Activation> activation_type();
const config::Option<int64_t>& channel_axis_argument();

}  // namespace delta::ml
