#include "formats/keras/import.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "config/json.h"
#include "formats/keras/byte_reader.h"
#include "formats/keras/flatten.h"
#include "formats/keras/weight_matching.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml::keras {
namespace {

using config::Value;

// A SavedModel's JSON marks tuples and shapes, and numbers the objects that layers share.
void simplify(Value& value) {
  const std::string& kind = value.at("class_name").text();
  if (kind == "__tuple__" || kind == "TensorShape") value = Value(value.at("items"));
  if (value.at("class_name").text() == "__numpy__") value = Value(value.at("config").at("value"));
  std::erase_if(value.members(), [](const config::Member& each) { return each.key == "shared_object_id"; });
}

Value network_of(const File& file) {
  const auto version = file.attributes.find(kVersionAttribute);
  if (version != file.attributes.end() && !version->second.starts_with("2.")) {
    throw Error(
        fmt::format("Keras {} wrote it, and this program reads the files of Keras 2", printable(version->second)),
        "save it with Keras 2, which is also the package tf-keras");
  }
  const auto text = file.attributes.find(kNetworkAttribute);
  if (text == file.attributes.end()) {
    throw Error("it holds weights but no network",
                "give it to 'delta train --resume' with the config that has its network");
  }
  try {
    Value network = config::parse_json(text->second);
    config::for_each_value(network, simplify);
    return network;
  } catch (const Error&) {
    throw damaged("its network is not JSON, or is too large");
  }
}

// A record that cannot be read says nothing.
RecordedLoss loss_of(const File& file, const Value& network) {
  const auto text = file.attributes.find(kTrainingAttribute);
  if (text == file.attributes.end()) return recorded_loss(network.at(kTrainingAttribute));
  try {
    return recorded_loss(config::parse_json(text->second));
  } catch (const Error&) {
    return {};
  }
}

const LayerKind& kind_of(const FlatLayer& layer) {
  // A class that was registered with Keras is written "Package>Name".
  const std::string name = layer.kind.substr(layer.kind.rfind('>') + 1);
  const auto found = std::ranges::find(layer_kinds(), name, &LayerKind::name);
  if (found != layer_kinds().end()) return *found;
  throw Error(fmt::format("layer '{}' is a {}, which is not supported", printable(layer.name), printable(layer.kind)),
              "docs/layers.md lists the layers that are");
}

// Whether the layer gives the same result without this argument. We compute in float32 whatever the policy.
bool has_no_effect(const std::string& key, const Value& value, bool is_taken) {
  static const std::set<std::string> skipped = {"name", "trainable", "dtype", "batch_input_shape"};
  static const Value defaults = Value::map({{"groups", 1}, {"renorm", false}, {"synchronized", false}});
  return value.is_null() || skipped.contains(key) || (key == "data_format" && value == Value("channels_last")) ||
         (!is_taken && defaults.at(key) == value);
}

bool accepts(const LayerKind& kind, const std::string& key, const Value& value) {
  const config::Schema::Entry* entry = kind.arguments.find(key);
  try {
    if (entry != nullptr) entry->option->check(value);
    return entry != nullptr;
  } catch (const config::Mismatch&) {
    return false;
  } catch (const Error&) {
    return false;
  }
}

// Leaves out what does not affect the layer's result, and refuses what does and is not supported.
Value own_arguments(const FlatLayer& layer, const LayerKind& kind) {
  Value arguments = Value::map();
  for (const config::Member& argument : layer.arguments.members()) {
    const std::string& key = argument.key;
    if (has_no_effect(key, argument.value, kind.arguments.find(key) != nullptr)) continue;
    const bool is_one_axis = key == "axis" && argument.value.items().size() == 1;
    const Value& value = is_one_axis ? argument.value.items()[0] : argument.value;
    if (key == "activation" && value.text() == "softmax_v2") {  // tf.nn.softmax
      arguments[key] = "softmax";
    } else if (accepts(kind, key, value)) {
      arguments[key] = value;
    } else if (key.ends_with("_regularizer") || key.ends_with("_constraint")) {
      log::warning(fmt::format("the {} of layer '{}' is not supported, so further training goes without it",
                               printable(key), printable(layer.name)),
                   "the model's output is not affected");
    } else if (!key.ends_with("_initializer")) {  // which has done its work
      throw Error(fmt::format("layer '{}' ({}) has '{}' set to {}, which is not supported", printable(layer.name),
                              kind.name, printable(key), printable(config::to_json(value).substr(0, 200))),
                  "docs/networks.md lists the arguments that are");
    }
  }
  return arguments;
}

Network network_from(const std::vector<FlatLayer>& layers) {
  Value list = Value::list();
  for (const FlatLayer& layer : layers) {
    const LayerKind& kind = kind_of(layer);
    Value arguments = own_arguments(layer, kind);
    arguments["name"] = layer.name;
    arguments["trainable"] = layer.trainable;
    arguments["training"] = layer.training;
    if (!list.items().empty()) arguments["inputs"] = Value::list();
    for (const size_t input : layer.inputs) arguments["inputs"].items().emplace_back(layers[input].name);
    list.items().push_back(Value::map({{kind.name, arguments}}));
  }
  return read_layers(list);
}

Group& group_named(File& file, const std::string& name) {
  const auto found = std::ranges::find(file.groups, name, &Group::name);
  if (found == file.groups.end()) throw damaged(fmt::format("the weights of layer '{}' are missing", printable(name)));
  return *found;
}

// A Normalization layer that was adapted to data keeps as weights what ours takes as arguments.
void take_adapted_statistics(FlatLayer& layer, Group& group) {
  const std::string own_name = layer.origin.substr(layer.origin.rfind('/') + 1);
  for (const std::string key : {"mean", "variance", "count"}) {
    const auto found = std::ranges::find_if(group.arrays, [&](const Array& array) {
      return array.name == key || ("/" + array.name).ends_with(fmt::format("/{}/{}", own_name, key));
    });
    if (found == group.arrays.end()) throw damaged(fmt::format("layer '{}' lacks its {}", printable(layer.name), key));
    const std::vector<double> values(found->weight.values.begin(), found->weight.values.end());
    if (key != "count") layer.arguments[key] = values.size() == 1 ? Value(values[0]) : config::list_of(values);
    group.arrays.erase(found);
  }
}

Weights weights_for(const std::vector<FlatLayer>& layers, const Declarations& declarations, File& file) {
  std::map<std::string, const FlatLayer*> by_name;
  for (const FlatLayer& layer : layers) by_name[layer.name] = &layer;
  std::map<std::string, Declarations> by_group;
  std::map<std::string, std::vector<std::string>> users;  // of each weight in the file
  for (WeightDeclaration declared : declarations) {
    const FlatLayer& layer = *by_name.at(layer_of(declared.name));
    const std::string stored_name = layer.origin + declared.name.substr(layer.name.size());
    users[stored_name].push_back(std::exchange(declared.name, stored_name));
    if (users[stored_name].size() == 1) by_group[layer.group].push_back(declared);
  }

  Weights weights;
  std::set<std::string> shared;
  auto room = static_cast<size_t>(available_memory());
  for (const auto& [group, wanted] : by_group) {
    for (const auto& [name, weight] : match_group(group_named(file, group), wanted)) {
      const size_t bytes = users[name].size() * weight.values.size() * sizeof(float);
      if (bytes > room) throw Error("its weights do not fit in memory");
      room -= bytes;
      for (const std::string& user : users[name]) weights[user] = weight;
      if (users[name].size() > 1) shared.insert(printable(layer_of(name)));
    }
  }
  if (!shared.empty()) {
    log::warning(
        fmt::format("each use of a shared layer ({}) gets a copy of its weights", join({shared.begin(), shared.end()})),
        "the model's output is not affected, but further training lets the copies differ");
  }
  return weights;
}

Model model_from(std::vector<FlatLayer> layers, File& file) {
  for (FlatLayer& layer : layers) {
    if (layer.kind == "Normalization" && layer.arguments.is_map() && layer.arguments.at("mean").is_null()) {
      take_adapted_statistics(layer, group_named(file, layer.group));
    }
  }
  Network network = network_from(layers);
  restore_map_shape(network);
  Model model = foreign_model(std::move(network));
  model.weights = weights_for(layers, declared_weights(model.network), file);
  return model;
}

}  // namespace

Import import_layers(File file) {
  const Value network = network_of(file);
  std::vector<FlatLayer> layers = flatten(network);
  Ending ending = take_ending(layers);
  Model model = model_from(std::move(layers), file);
  RecordedLoss loss = loss_of(file, network);
  return {std::move(model), std::move(ending), std::move(loss), std::move(file.attributes)};
}

Model describe_outputs(Import import) {
  Model& model = import.model;
  model.maker = Maker::keras;
  model.tile_size = fitting_tile(model.network, input_bands(model.network), {256, 256});
  describe_output(import.ending, import.loss, model);
  return std::move(model);
}

}  // namespace delta::ml::keras
