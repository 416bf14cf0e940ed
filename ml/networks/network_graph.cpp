#include "ml/networks/network_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/rounding.h"
#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/sources.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

// Enough for ten halvings.
constexpr int64_t kSizesTried = 1024;

void check_fit(const Network& network, const NetworkShape& shape, Extent tile) {
  const config::Location& last = network.layers.back().location;
  if (!shape.footprint.is_local) {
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
  check_fit(network, shape, tile);
  return shape;
}

// The axes do not affect each other, so each is tried with square tiles.
std::optional<Extent> search_tile(const Network& network, int64_t bands, Extent least) {
  Extent tile;
  for (const Axis axis : kAxes) {
    for (int64_t side = least[axis]; side < least[axis] + kSizesTried && tile[axis] == 0; ++side) {
      try {
        measure_as_it_is(network, bands, {side, side});
        tile[axis] = side;
      } catch (const Error&) {
      }
    }
    if (tile[axis] == 0) return std::nullopt;
  }
  return tile;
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
      outputs.push_back(layer.kind->build(builder));
    } catch (const Error& error) {
      throw layer.location.error(layer.title() + " " + error.what(), error.hint());
    }
    graph.name_value(layer.name, outputs.back());
  }
  values.output = outputs.back();
  values.ends_in_softmax = graph.producer<ops::Softmax>(outputs.back()) != nullptr;
  values.logits = values.ends_in_softmax ? graph.node(outputs.back().node).inputs[0] : outputs.back();
  return values;
}

Graph inference_graph(const Network& network, const Shape& images) {
  Graph graph;
  const Value logits = add_network(graph, network, images, Mode::inference).logits;
  graph.add_output(kProbabilitiesOutput, softmax(graph, logits));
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

Extent fitting_tile(const Network& network, int64_t bands, Extent least) {
  if (const std::optional<Extent> tile = search_tile(network, bands, least)) return *tile;
  // At a round size, the error is the network's own and not the tile's.
  const Extent round{round_up(least.rows, 256), round_up(least.columns, 256)};
  measure_as_it_is(network, bands, round);
  return round;
}

}  // namespace delta::ml
