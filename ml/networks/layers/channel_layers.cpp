// Layers that pick, pool or rearrange an image's channels.
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/wording.h"
#include "delta/graph/ops/all.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Option;

const auto kPlace = config::integer(-65'536, 65'536);

const Option<int64_t> kStart(kPlace, {.key = "start"});
const Option<int64_t> kStop(kPlace, {.key = "stop"});
const Option<int64_t> kStep(kPlace, {.key = "step", .default_value = 1});
const Option<std::string> kFunction(config::one_of({"mean", "sum", "max", "min"}),
                                    {.key = "function", .default_value = "mean"});
const Option<int64_t> kBlockSize(config::integer(1, 64), {.key = "block_size", .required = true});
const Option<std::string> kOrder(config::one_of({"dcr", "crd"}), {.key = "mode", .default_value = "dcr"});

Value run_of_channels(Graph& graph, Value image, int64_t first, int64_t count) {
  std::vector<int64_t> sizes = {first, count, graph.shape(image).channels() - first - count};
  std::erase(sizes, 0);
  return sizes.size() == 1 ? image : split(graph, image, sizes)[first > 0 ? 1 : 0];
}

// As Python's [start:stop:step].
Value build_slice(LayerBuilder& builder) {
  const int64_t channels = builder.input_channels();
  const int64_t step = builder.get(kStep);
  const int64_t least = step > 0 ? 0 : -1;
  const auto place = [&](const Option<int64_t>& argument, bool is_low) {
    const std::optional<int64_t> given = builder.find(argument);
    if (!given) return is_low ? least : least + channels;
    return std::clamp(*given < 0 ? *given + channels : *given, least, least + channels);
  };
  const int64_t start = place(kStart, step > 0);
  const int64_t stop = place(kStop, step < 0);
  if ((stop - start) * step <= 0)
    throw Error(fmt::format("takes none of its input's {}", count_of(channels, "channel")));
  if (step == 1) return run_of_channels(builder.graph, builder.image(), start, stop - start);
  const std::vector<Value> each = split(builder.graph, builder.image(), std::vector<int64_t>(channels, 1));
  std::vector<Value> taken;
  for (int64_t channel = start; (stop - channel) * step > 0; channel += step) taken.push_back(each[channel]);
  return taken.size() == 1 ? taken[0] : concatenate(builder.graph, taken);
}

// By halves, so that the nodes are few and work on long runs.
Value extreme_of_channels(Graph& graph, Value image, Value (*choose)(Graph&, Value, Value)) {
  const int64_t channels = graph.shape(image).channels();
  if (channels == 1) return image;
  const bool is_odd = channels % 2 == 1;
  std::vector<int64_t> sizes = {channels / 2, channels / 2};
  if (is_odd) sizes.push_back(1);
  const std::vector<Value> parts = split(graph, image, sizes);
  const Value extreme = extreme_of_channels(graph, choose(graph, parts[0], parts[1]), choose);
  return is_odd ? choose(graph, extreme, parts[2]) : extreme;
}

Value build_pooling(LayerBuilder& builder) {
  Graph& graph = builder.graph;
  const std::string function = builder.get(kFunction);
  if (function == "max") return extreme_of_channels(graph, builder.image(), maximum);
  if (function == "min") return extreme_of_channels(graph, builder.image(), minimum);
  const Value total = sum_over_channels(graph, builder.image());
  return function == "sum" ? total : multiply(graph, total, 1 / static_cast<double>(builder.input_channels()));
}

// A transposed convolution whose filter copies each channel to its pixel of the block.
Value build_depth_to_space(LayerBuilder& builder) {
  const int64_t side = builder.get(kBlockSize);
  const int64_t places = side * side;
  const int64_t inputs = builder.input_channels();
  if (inputs % places != 0 || inputs > 4096) {
    throw Error(fmt::format("needs a multiple of {} channels, up to 4096, but gets {}", places, inputs));
  }
  const int64_t outputs = inputs / places;
  const bool has_blocks_together = builder.get(kOrder) == "crd";
  std::vector<double> copies(inputs * inputs);
  for (int64_t place = 0; place < places; ++place) {
    for (int64_t output = 0; output < outputs; ++output) {
      const int64_t source = has_blocks_together ? output * places + place : place * outputs + output;
      copies[(place * outputs + output) * inputs + source] = 1;
    }
  }
  const Value filter = constant(builder.graph, {{side, side, outputs, inputs}}, copies);
  return conv_transpose(builder.graph, builder.image(), filter, {{side, side}, {1, 1}, Padding::valid});
}

}  // namespace

std::vector<LayerKind> channel_layers() {
  return {{"ChannelSlice", "channel_slice", {&kStart, &kStop, &kStep}, build_slice},
          {"ChannelPooling", "channel_pooling", {&kFunction}, build_pooling},
          {"DepthToSpace", "depth_to_space", {&kBlockSize, &kOrder}, build_depth_to_space}};
}

}  // namespace delta::ml
