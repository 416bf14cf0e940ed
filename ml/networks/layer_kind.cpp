#include "ml/networks/layer_kind.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "delta/graph/ops/all.h"

namespace delta::ml {
namespace {

std::vector<Value> penalties_of(Graph& graph, Value value, const Regularizer& regularizer, double factor) {
  std::vector<Value> penalties;
  if (regularizer.l1 > 0)
    penalties.push_back(multiply(graph, sum(graph, apply(graph, Function::abs, value)), factor * regularizer.l1));
  if (regularizer.l2 > 0)
    penalties.push_back(multiply(graph, sum(graph, square(graph, value)), factor * regularizer.l2));
  return penalties;
}

}  // namespace

WeightArguments::WeightArguments(const std::string& prefix, const char* usual_initializer, std::string weight_name)
    : name(weight_name.empty() ? std::string(prefix) : std::move(weight_name)),
      initializer(initializer_type(), {.key = prefix + "_initializer", .default_value = usual_initializer}),
      regularizer(regularizer_type(), {.key = prefix + "_regularizer"}) {}

LayerBuilder::LayerBuilder(Graph& target, const Network& network, size_t index, const std::vector<Value>& outputs,
                           Mode mode, NetworkValues& values)
    : graph(target), layer(network.layers[index]), network_(network), mode_(mode), values_(values) {
  for (const size_t source : layer.inputs) inputs.push_back(outputs[source]);
}

Extent LayerBuilder::extent(const PairOption& argument) const {
  const std::array<int64_t, 2> pair = get(argument);
  return {pair[0], pair[1]};
}

Value LayerBuilder::image() const {
  if (input_shape().rank() == Shape::kMaxRank) return input();
  throw Error(
      fmt::format("needs rows, columns and channels, but '{}' is {}", input_name(0), describe_sample(input_shape())),
      "put a Reshape before it");
}

void LayerBuilder::require_last_axis() const {
  const std::vector<int64_t> axes = find(axis_argument()).value_or(std::vector<int64_t>{-1});
  const auto last = static_cast<int64_t>(input_shape().rank()) - 1;
  if (axes.size() == 1 && (axes[0] == -1 || axes[0] == last)) return;
  throw Error(fmt::format("works along the channels only, which are axis {} or -1", last), "remove 'axis'");
}

Value LayerBuilder::statistic(const std::string& name, std::vector<int64_t> shape, const Initializer& initializer) {
  const std::string full_name = layer.name + "/" + name;
  const Value value = parameter(graph, full_name, {Shape(shape)});
  values_.weights.push_back({full_name, std::move(shape), initializer, false});
  return value;
}

Value LayerBuilder::weight(const WeightArguments& arguments, std::vector<int64_t> shape) {
  const Value value = statistic(arguments.name, std::move(shape), get(arguments.initializer));
  values_.weights.back().trainable = layer.trainable;
  if (layer.trainable) values_.trainable.push_back(value);
  regularize(value, find(arguments.regularizer));
  return value;
}

void LayerBuilder::add_penalty(Value scalar) {
  values_.penalty = values_.penalty ? add(graph, *values_.penalty, scalar) : scalar;
}

void LayerBuilder::regularize(Value weight, const std::optional<Regularizer>& regularizer) {
  if (!regularizer || mode_ != Mode::training) return;
  for (const Value penalty : penalties_of(graph, weight, *regularizer, 1)) add_penalty(penalty);
}

void LayerBuilder::regularize_activity(Value batch, const std::optional<Regularizer>& regularizer) {
  if (!regularizer || mode_ != Mode::training) return;
  const double share = 1 / static_cast<double>(graph.shape(batch).batch());
  for (const Value penalty : penalties_of(graph, batch, *regularizer, share)) add_penalty(team_mean(graph, penalty));
}

Value LayerBuilder::batch_key() {
  if (!values_.batch_key) values_.batch_key = delta::input(graph, kBatchKeyInput, random_key_type());
  return *values_.batch_key;
}

Value LayerBuilder::random_key() {
  if (!values_.random_key) values_.random_key = delta::input(graph, kRandomKeyInput, random_key_type());
  return *values_.random_key;
}

const std::vector<LayerKind>& layer_kinds() {
  static const std::vector<LayerKind> kinds = [] {
    std::vector<LayerKind> all;
    for (const auto family : {shaping_layers, convolution_layers, resampling_layers, channel_layers, merging_layers,
                              normalization_layers, noise_layers, activation_layers}) {
      for (LayerKind& kind : family()) all.push_back(std::move(kind));
    }
    return all;
  }();
  return kinds;
}

const LayerKind& find_layer_kind(const config::Component& component) {
  return config::look_up(component, layer_kinds(), "layer");
}

const config::Option<std::vector<int64_t>>& axis_argument() {
  static const config::Option<std::vector<int64_t>> axis(config::one_or_more(config::integer(-3, 3)), {.key = "axis"});
  return axis;
}

const config::Option<std::string>& data_format_argument() {
  static const config::Option<std::string> format(config::one_of({"channels_last"}), {.key = "data_format"});
  return format;
}

const config::Option<Padding>& padding_argument() {
  static const config::Option<Padding> padding(
      config::named<Padding>({{"valid", Padding::valid}, {"same", Padding::same}}),
      {.key = "padding", .default_value = "valid"});
  return padding;
}

Value as_image(Graph& graph, Value batch) {
  const Shape shape = graph.shape(batch);
  // One image of many rows lets the kernels share the work out.
  return shape.rank() == Shape::kMaxRank
             ? batch
             : reshape(graph, batch, {1, shape.batch(), shape.pixels() / shape.batch(), shape.channels()});
}

std::string describe_sample(const Shape& shape) { return fmt::to_string(fmt::join(shape.sizes().subspan(1), "x")); }

}  // namespace delta::ml
