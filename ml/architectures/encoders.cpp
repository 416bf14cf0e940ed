#include "ml/architectures/encoders.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "base/wording.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Value;

// Takes eight halvings, with room to spare.
constexpr Extent kProbe{1024, 1024};
constexpr int64_t kMostFilters = 256;
constexpr const char* kHeadName = "tuned_outputs";

// By stride. Of each resolution it is the last layer through which all of the image passes, which is the end of a
// stage and not the inside of a block.
std::map<int64_t, size_t> feature_levels(const Network& network) {
  Graph graph;
  add_network(graph, network, Shape::image(1, kProbe, input_bands(network)), Mode::inference);
  const std::vector<Layer>& layers = network.layers;
  std::vector<size_t> last_reader(layers.size());
  for (size_t index = 0; index < layers.size(); ++index) {
    for (const size_t input : layers[index].inputs) last_reader[input] = index;
  }
  std::map<int64_t, size_t> levels;
  size_t bypassed_until = 0;
  for (size_t index = 0; index < layers.size(); bypassed_until = std::max(bypassed_until, last_reader[index++])) {
    if (bypassed_until > index) continue;
    const Shape shape = graph.shape(graph.names().at(layers[index].name));
    if (shape.rank() != 4 || shape.extent().area() == 1) break;
    const int64_t stride = kProbe.rows / shape.extent().rows;
    if (!std::has_single_bit(static_cast<uint64_t>(stride)) || shape.extent() != kProbe / stride) continue;
    if (!levels.empty() && stride < levels.rbegin()->first) break;
    if (index > 0) levels[stride] = index;
  }
  return levels;
}

void adapt_filter(Weight& filter, int64_t bands) {
  const int64_t before = filter.shape[2];
  const int64_t outputs = filter.shape[3];
  Weight adapted{{filter.shape[0], filter.shape[1], bands, outputs}};
  adapted.values.resize(filter.values.size() / before * bands);
  for (int64_t tap = 0; tap < filter.shape[0] * filter.shape[1]; ++tap) {
    for (int64_t turn = 0; turn < std::max(before, bands); ++turn) {
      const int64_t copies = std::max<int64_t>((bands - turn % before + before - 1) / before, 1);
      for (int64_t output = 0; output < outputs; ++output) {
        adapted.values[(tap * bands + turn % bands) * outputs + output] +=
            filter.values[(tap * before + turn % before) * outputs + output] / static_cast<float>(copies);
      }
    }
  }
  filter = std::move(adapted);
}

void repeat_in_turn(Value& numbers, int64_t bands) {
  const std::vector<Value> given = numbers.items();
  if (given.size() < 2) return;
  numbers.items().clear();
  for (int64_t band = 0; band < bands; ++band) numbers.items().push_back(given[band % given.size()]);
}

}  // namespace

Value unet_on_encoder(const Model& encoder, const std::string& file, int64_t width) {
  const std::map<int64_t, size_t> levels = feature_levels(encoder.network);
  if (levels.empty() || levels.rbegin()->first == 1) {
    throw Error(fmt::format("'{}' is no encoder: it never halves its input", file),
                "to fine-tune a whole model, give it to --init");
  }
  Value layers = layers_as_config(encoder.network);
  layers.items().resize(levels.rbegin()->second + 1);
  const auto name_of = [&](size_t index) { return layers.items()[index].members()[0].value["name"]; };
  for (int64_t stride = levels.rbegin()->first / 2; stride > 0; stride /= 2) {
    const auto add = [&](const char* kind, const std::string& part, Value arguments,
                         std::optional<size_t> across = {}) {
      arguments["name"] = fmt::format("{}{}_{}", kDecoderPrefix, stride, part);
      arguments["inputs"] = Value::list({name_of(layers.items().size() - 1)});
      if (across) arguments["inputs"].items().push_back(name_of(*across));
      layers.items().push_back(Value::map({{kind, arguments}}));
    };
    add("UpSampling2D", "enlarged", Value::map());
    if (levels.contains(stride)) add("Concatenate", "joined", Value::map(), levels.at(stride));
    const int64_t filters = std::min(width * stride, std::max(width, kMostFilters));
    for (const std::string number : {"1", "2"}) {
      add("Conv2D", "conv" + number,
          Value::map({{"filters", filters}, {"kernel_size", 3}, {"padding", "same"}, {"use_bias", false}}));
      add("BatchNormalization", "norm" + number, Value::map({{"momentum", 0.9}}));
      add("ReLU", "relu" + number, Value::map());
    }
  }
  return layers;
}

void adapt_to_bands(Model& model, int64_t bands) {
  if (input_bands(model.network) == bands) return;
  Value layers = layers_as_config(model.network);
  std::vector<bool> has_bands = {true};
  layers.items()[0].members()[0].value["shape"].items().back() = bands;
  for (const Layer& layer : std::span(model.network.layers).subspan(1)) {
    Value& arguments = layers.items()[has_bands.size()].members()[0].value;
    const std::string& kind = layer.kind->name;
    const auto values = std::span(layer.inputs).first(kind == "ResizingLike" ? 1 : layer.inputs.size());
    const bool takes_bands = std::ranges::any_of(values, [&](size_t input) { return has_bands[input]; });
    has_bands.push_back(takes_bands && kind != "Conv2D");
    if (!takes_bands || kind == "Activation" || kind == "ReLU" || kind == "Subtract" || kind.ends_with("Padding2D"))
      continue;
    if (kind == "Conv2D" && arguments["groups"].integer() == 1) {
      adapt_filter(model.weights.at(layer.name + "/kernel"), bands);
    } else if (kind == "Rescaling" || kind == "Normalization") {
      for (config::Member& argument : arguments.members()) {
        if (argument.key != "inputs" && argument.key != "axis") repeat_in_turn(argument.value, bands);
      }
    } else {
      throw Error(
          fmt::format("its {} takes the bands, and cannot be adapted to {}", layer.title(), count_of(bands, "band")),
          "choose as many bands as it was made for, with dataset.images.bands");
    }
  }
  model.network = read_layers(layers);
  model.inputs.bands.resize(bands);
}

config::Value with_outputs(const Model& model, int64_t outputs) {
  config::Value layers = layers_as_config(model.network);
  const int64_t before = model.shape().output_channels;
  if (outputs == before) return layers;
  for (auto layer = layers.items().rbegin(); layer != layers.items().rend(); ++layer) {
    config::Value& arguments = layer->members()[0].value;
    if (arguments.find("target_shape") != nullptr) {
      config::Value& channels = arguments["target_shape"].items().back();
      if (channels.integer() == before) channels = outputs;
    }
    for (const char* key : {"filters", "units"}) {
      if (arguments.find(key) == nullptr) continue;
      arguments[key] = arguments[key].integer() * outputs / before;
      return layers;
    }
  }
  return layers;
}

void give_last_convolution(Model& model) {
  const std::vector<Layer>& all = model.network.layers;
  const auto keeps_width = [](const Layer& layer) {
    const std::string& kind = layer.kind->name;
    return (layer.inputs.size() == 1 || kind == "ResizingLike") && !kind.starts_with("Channel") &&
           kind != "DepthToSpace";
  };
  for (const Layer* layer = &all.back(); keeps_width(*layer); layer = &all[layer->inputs[0]]) {
    const Value arguments = layer->arguments.resolved();
    if (arguments.find("filters") != nullptr || arguments.find("units") != nullptr) return;
  }
  const NetworkShape shape = model.shape();
  const int64_t outputs = shape.output_channels;
  Value layers = layers_as_config(model.network);
  const bool is_squashed = (shape.ends_in_softmax || shape.ends_in_sigmoid) &&
                           (all.back().kind->name == "Softmax" || all.back().kind->name == "Activation");
  const auto place = layers.items().end() - (is_squashed ? 1 : 0);
  Value head = Value::map({{"filters", outputs}, {"kernel_size", 1}, {"name", kHeadName}});
  if (is_squashed) head["inputs"] = std::exchange(place->members()[0].value["inputs"], kHeadName);
  layers.items().insert(place, Value::map({{"Conv2D", head}}));
  model.network = read_layers(layers);
  Weight kernel{{1, 1, outputs, outputs}, std::vector<float>(outputs * outputs)};
  for (int64_t output = 0; output < outputs; ++output) kernel.values[output * (outputs + 1)] = 1;
  model.weights[std::string(kHeadName) + "/kernel"] = std::move(kernel);
  model.weights[std::string(kHeadName) + "/bias"] = {{outputs}, std::vector<float>(outputs)};
}

void split_binary_output(Model& model) {
  if (model.output.targets != std::vector<std::vector<double>>{{0}, {1}}) return;
  const bool ends_in_sigmoid = model.shape().ends_in_sigmoid;
  Value layers = layers_as_config(model.network);
  if (ends_in_sigmoid && model.network.layers.back().kind->name != "Activation") return;
  if (ends_in_sigmoid) layers.items().pop_back();
  size_t head = layers.items().size() - 1;
  const std::vector<Layer>& all = model.network.layers;
  const auto only_resamples = [](const std::string& kind) {
    return kind == "UpSampling2D" || kind == "ResizingLike" || kind == "EdgePadding2D" || kind == "AveragePooling2D";
  };
  while (only_resamples(all[head].kind->name)) head = all[head].inputs[0];
  if (all[head].kind->name != "Conv2D" || !(model.output.logits || ends_in_sigmoid)) return;
  layers.items()[head].members()[0].value["filters"] = 2;
  for (auto& [name, weight] : model.weights) {
    if (!name.starts_with(all[head].name + "/")) continue;
    Weight wider{weight.shape};
    wider.shape.back() = 2;
    for (const float value : weight.values) wider.values.insert(wider.values.end(), {0, value});
    weight = std::move(wider);
  }
  model.network = read_layers(layers);
  model.output = {};
}

}  // namespace delta::ml
