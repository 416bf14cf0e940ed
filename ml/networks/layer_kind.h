// What a kind of layer is: its arguments, and a function that builds its graph nodes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/component.h"
#include "delta/graph/graph.h"
#include "delta/graph/sliding.h"
#include "ml/networks/network_graph.h"

namespace delta::ml {

using PairOption = config::Option<std::array<int64_t, 2>>;

// A weight's name, and the arguments NAME_initializer and NAME_regularizer.
struct WeightArguments {
  WeightArguments(const std::string& prefix, const char* usual_initializer, std::string weight_name = {});

  std::string name;
  config::Option<Initializer> initializer;
  config::Option<Regularizer> regularizer;
};

// What a layer's function works with. Its errors continue a sentence that starts with the layer: "needs ...".
class LayerBuilder {
 public:
  LayerBuilder(Graph& target, const Network& network, size_t index, const std::vector<Value>& outputs, Mode mode,
               NetworkValues& values);

  template <class T>
  T get(const config::Option<T>& argument) const {
    return layer.arguments.get(argument);
  }
  template <class T>
  std::optional<T> find(const config::Option<T>& argument) const {
    return layer.arguments.find(argument);
  }
  Extent extent(const PairOption& argument) const;

  Value input() const { return inputs.at(0); }
  Shape input_shape() const { return graph.shape(input()); }
  int64_t input_channels() const { return input_shape().channels(); }
  // The input, which must have rows and columns.
  Value image() const;
  const std::string& input_name(size_t index) const { return network_.layers[layer.inputs[index]].name; }
  bool is_training() const { return mode_ == Mode::training && layer.training; }
  // Whether the network takes one size of input only.
  bool has_fixed_size() const { return chunk_size(network_).has_value(); }
  // Refuses an `axis` argument that is not the input's last.
  void require_last_axis() const;

  Value images() const { return values_.images; }
  Value weight(const WeightArguments& arguments, std::vector<int64_t> shape);
  // A weight that gradients do not change.
  Value statistic(const std::string& name, std::vector<int64_t> shape, const Initializer& initializer);
  // Has a statistic take this value at the end of the step.
  void assign_after_step(Value weight, Value value) { values_.assignments.push_back({weight, value}); }
  // These add to the loss, in training.
  void add_penalty(Value scalar);
  void regularize(Value weight, const std::optional<Regularizer>& regularizer);
  // The mean over the samples counts.
  void regularize_activity(Value batch, const std::optional<Regularizer>& regularizer);
  Value random_key();
  // For a draw that serves all samples.
  Value batch_key();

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
  config::Schema arguments;  // besides common_arguments()
  Value (*build)(LayerBuilder&);
  Arity arity = Arity::one;
};

// Each family is in the file of its name under layers/.
std::vector<LayerKind> activation_layers();
std::vector<LayerKind> channel_layers();
std::vector<LayerKind> convolution_layers();
std::vector<LayerKind> merging_layers();
std::vector<LayerKind> noise_layers();
std::vector<LayerKind> normalization_layers();
std::vector<LayerKind> resampling_layers();
std::vector<LayerKind> shaping_layers();

const std::vector<LayerKind>& layer_kinds();
const LayerKind& find_layer_kind(const config::Component& component);

// The bands that the network's Input layer takes.
int64_t input_bands(const Network& network);

struct Margins {
  Extent before;
  Extent after;
};

// Of a ZeroPadding2D or an EdgePadding2D.
Margins padding_margins(const Layer& layer);

// Arguments that several families take.
using Activation = Value (*)(Graph&, Value);
config::Type<Activation> activation_type();
const config::Option<std::vector<int64_t>>& axis_argument();
const config::Option<std::string>& data_format_argument();
const config::Option<Padding>& padding_argument();

// For operations on images: gives a batch of any rank rows and columns, in a way that keeps its last axis.
Value as_image(Graph& graph, Value batch);
// "16x16x3": without the batch.
std::string describe_sample(const Shape& shape);

}  // namespace delta::ml
