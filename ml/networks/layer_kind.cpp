#include "ml/networks/layer_kind.h"

#include <utility>

#include "delta/graph/ops/dropout.h"
#include "delta/graph/ops/sources.h"

namespace delta::ml {

LayerBuilder::LayerBuilder(Graph& target, const Network& network, size_t index, const std::vector<Value>& outputs,
                           Mode mode, NetworkValues& values)
    : graph(target), layer(network.layers[index]), network_(network), mode_(mode), values_(values) {
  for (const size_t source : layer.inputs) inputs.push_back(outputs[source]);
}

Extent LayerBuilder::extent(const config::Option<std::array<int64_t, 2>>& argument) const {
  const std::array<int64_t, 2> pair = get(argument);
  return {pair[0], pair[1]};
}

Value LayerBuilder::weight(const std::string& name, std::vector<int64_t> shape, Initializer initializer,
                           bool trainable) {
  const std::string full_name = layer.name + "/" + name;
  const Value value = parameter(graph, full_name, {Shape(shape)});
  values_.weights.push_back({full_name, std::move(shape), initializer, trainable});
  if (trainable) values_.trainable.push_back(value);
  return value;
}

Value LayerBuilder::random_key() {
  if (!values_.random_key) values_.random_key = delta::input(graph, kRandomKeyInput, random_key_type());
  return *values_.random_key;
}

const std::vector<LayerKind>& layer_kinds() {
  static const std::vector<LayerKind> kinds = [] {
    std::vector<LayerKind> all;
    for (const auto family : {structure_layers, convolution_layers, normalization_layers, activation_layers}) {
      for (LayerKind& kind : family()) all.push_back(std::move(kind));
    }
    return all;
  }();
  return kinds;
}

const LayerKind& find_layer_kind(const config::Component& component) {
  return config::look_up(component, layer_kinds(), "layer");
}

const config::Option<int64_t>& channel_axis_argument() {
  const auto read = [](const config::Value& value) {
    if (value != config::Value(-1) && value != config::Value(3)) throw config::Mismatch{value};
    return value.integer();
  };
  static const config::Option<int64_t> axis({{"-1 or 3, the channels"}, read}, {.key = "axis"});
  return axis;
}

}  // namespace delta::ml
