#include "ml/networks/network_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include <functional>
#include "base/rounding.h"
#include "delta/graph/ops/classes.h"
#include "delta/graph/ops/pointwise.h"
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/sources.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

// Enough for ten halvings.
constexpr int64_t kSizesTried = 1024;

void check_fit(const Network& network, const NetworkShape& shape, Extent tile) {
  const config::Location& last = network.layers.back().location;
  // Where no path of local operations leads to the output, only its size can tell.
  const bool is_far_smaller = !fits_in(tile, shape.output * 2);
  if (!shape.footprint.keeps_resolution || (!shape.footprint.is_local && !chunk_size(network) && is_far_smaller)) {
    throw last.error(fmt::format("the network's output is not at the resolution of its input: it is {} for tiles of {}",
                                 to_string(shape.output), to_string(tile)),
                     "undo each pooling or stride with UpSampling2D or Conv2DTranspose");
  }
  for (const Axis axis : kAxes) {
    if (tile[axis] % shape.footprint.stride[axis] != 0) {
      throw Error(fmt::format("tiles of {} are not a multiple of the network's stride, {}", to_string(tile),
                              to_string(shape.footprint.stride)));
    }
    if (shape.output[axis] > tile[axis]) {
      throw last.error(fmt::format("the network's output, {}, is larger than its input, {}", to_string(shape.output),
                                   to_string(tile)),
                       "give its Conv2DTranspose layers 'padding: same'");
    }
  }
}

NetworkShape measure_as_it_is(const Network& network, int64_t bands, Extent tile) {
  Graph graph;
  const NetworkValues values = add_network(graph, network, Shape::image(1, tile, bands), Mode::inference);
  const Shape output = graph.shape(values.logits);
  NetworkShape shape{output.extent(),
                     output.channels(),
                     values.ends_in_softmax,
                     values.ends_in_sigmoid,
                     footprint(graph, values.images, values.logits),
                     values.weights};
  if (chunk_size(network)) shape.footprint = {.is_local = false, .shrink = tile - shape.output};
  check_fit(network, shape, tile);
  return shape;
}

// The first side from `least` on at which `build` does not throw.
std::optional<int64_t> first_side(const Network& network, int64_t least, const std::function<void(int64_t)>& build) {
  constexpr int64_t kMostLayersBuilt = 40'000;
  constexpr int64_t kRoundSide = 32;
  const auto fault_at = [&](int64_t side) -> std::optional<std::string> {
    try {
      build(side);
      return std::nullopt;
    } catch (const Error& error) {
      return error.what();
    }
  };
  const std::optional<std::string> first_fault = fault_at(least);
  if (!first_fault) return least;
  // A fault that a large, round tile has too is not the tile's.
  if (fault_at(round_up(least + 1, kSizesTried)) == first_fault) return std::nullopt;
  // A long network takes long to build, so after the first sides it tries only round ones.
  const int64_t last_in_turn = least + std::max(kRoundSide, kMostLayersBuilt / std::ssize(network.layers));
  for (int64_t side = least + 1; side < least + kSizesTried; ++side) {
    if ((side <= last_in_turn || side % kRoundSide == 0) && !fault_at(side)) return side;
  }
  return std::nullopt;
}

// The axes do not affect each other, so each is tried with square tiles.
std::optional<Extent> search_tile(const Network& network, int64_t bands, Extent least) {
  if (chunk_size(network)) return std::nullopt;
  const auto measure = [&](int64_t side) { measure_as_it_is(network, bands, {side, side}); };
  const std::optional<int64_t> rows = first_side(network, least.rows, measure);
  if (!rows) return std::nullopt;
  const std::optional<int64_t> columns =
      least.columns == least.rows ? rows : first_side(network, least.columns, measure);
  return columns ? std::optional(Extent{*rows, *columns}) : std::nullopt;
}

void check_expected_channels(const LayerBuilder& builder) {
  const std::optional<int64_t>& expected = builder.layer.expected_channels;
  if (!expected || *expected == builder.input_channels()) return;
  throw Error(fmt::format("was made for {} bands or channels, but gets {}", *expected, builder.input_channels()),
              "choose the same bands with dataset.images.bands, or add adapt_bands: true beside the model's file");
}

// One value for each class is the output for the chunk's middle pixel.
Value as_output(Graph& graph, const Network& network, Value value) {
  const Shape shape = graph.shape(value);
  if (shape.rank() == 2) return reshape(graph, value, {shape.batch(), 1, 1, shape.channels()});
  if (shape.rank() == Shape::kMaxRank) return value;
  throw network.layers.back().location.error(
      fmt::format("the network's output is {}, which has no rows and columns", describe_sample(shape)),
      "end it with a Reshape to [rows, columns, num_classes]");
}

void find_ending(Graph& graph, NetworkValues& values) {
  const Shape shape = graph.shape(values.output);
  Value last = values.output;
  while (graph.producer<ops::Reshape>(last) != nullptr) last = graph.node(last.node).inputs[0];
  const auto* function = graph.producer<ops::Unary>(last);
  values.ends_in_softmax =
      graph.producer<ops::Softmax>(last) != nullptr && graph.shape(last).channels() == shape.channels();
  values.ends_in_sigmoid = function != nullptr && function->function == Function::sigmoid;
  const bool is_squashed = values.ends_in_softmax || values.ends_in_sigmoid;
  values.logits = is_squashed ? reshape(graph, graph.node(last.node).inputs[0], shape) : values.output;
}

}  // namespace

NetworkValues add_network(Graph& graph, const Network& network, const Shape& images, Mode mode) {
  NetworkValues values;
  graph.begin_layer(network.layers.front().name);
  values.images = input(graph, kImagesInput, {images});
  std::vector<Value> outputs;
  for (const Layer& layer : network.layers) {
    graph.begin_layer(layer.name);
    LayerBuilder builder(graph, network, outputs.size(), outputs, mode, values);
    try {
      check_expected_channels(builder);
      outputs.push_back(layer.kind->build(builder));
    } catch (const Error& error) {
      throw layer.location.error(layer.title() + " " + error.what(), error.hint());
    }
    graph.name_value(layer.name, outputs.back());
  }
  values.output = as_output(graph, network, outputs.back());
  find_ending(graph, values);
  return values;
}

Graph inference_graph(const Network& network, const Shape& images, bool logits) {
  Graph graph;
  const NetworkValues values = add_network(graph, network, images, Mode::inference);
  Value output = values.output;
  if (logits && !values.ends_in_softmax && !values.ends_in_sigmoid) {
    output = graph.shape(output).channels() > 1 ? softmax(graph, output) : apply(graph, Function::sigmoid, output);
  }
  graph.add_output(kProbabilitiesOutput, output);
  return graph;
}

int64_t NetworkShape::parameters() const {
  int64_t count = 0;
  for (const WeightDeclaration& weight : weights) count += Shape(weight.shape).elements();
  return count;
}

NetworkShape measure_network(const Network& network, int64_t bands, Extent tile) {
  try {
    return measure_as_it_is(network, bands, tile);
  } catch (const Error& error) {
    const std::optional<Extent> better = search_tile(network, bands, tile);
    if (!better) throw;
    const Extent stride = measure_as_it_is(network, bands, *better).footprint.stride;
    const std::string rule = stride.area() == 1 ? "" : fmt::format("this network's stride is {}; ", to_string(stride));
    const std::string size = better->rows == better->columns ? std::to_string(better->rows)
                                                             : fmt::format("[{}, {}]", better->rows, better->columns);
    throw Error(error.what(), fmt::format("{}use a tile size that suits it, such as {} (io.tile_size)", rule, size));
  }
}

std::vector<WeightDeclaration> declared_weights(const Network& network) {
  constexpr int64_t kUsualSide = 256;
  const auto declared_for = [&](int64_t side) {
    Graph graph;
    const Shape images = Shape::image(1, chunk_size(network).value_or(Extent{side, side}), input_bands(network));
    return add_network(graph, network, images, Mode::inference).weights;
  };
  return declared_for(chunk_size(network) ? kUsualSide
                                          : first_side(network, kUsualSide, declared_for).value_or(kUsualSide));
}

Extent fitting_tile(const Network& network, int64_t bands, Extent least) {
  if (const std::optional<Extent> tile = search_tile(network, bands, least)) return *tile;
  // At a round size, the error is the network's own and not the tile's.
  const Extent round = chunk_size(network).value_or(Extent{round_up(least.rows, 256), round_up(least.columns, 256)});
  measure_as_it_is(network, bands, round);
  return round;
}

}  // namespace delta::ml
