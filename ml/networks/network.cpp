#include "ml/networks/network.h"

#include <fmt/core.h>

#include "base/wording.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

const config::Option<std::string> kName(config::text(), {.key = "name", .help = "The layer's name."});
const config::Option<config::Value> kInputs(config::any("a name or an index, or a list of them"),
                                            {.key = "inputs", .help = "Earlier layers; the one above when unset."});
const config::Option<bool> kTrainable(config::boolean(), {.key = "trainable",
                                                          .default_value = true,
                                                          .help = "False freezes its weights."});
const config::Option<bool> kTraining(config::boolean(), {.key = "training",
                                                         .default_value = true,
                                                         .help = "False has it behave as in inference."});
const config::Option<std::string> kType(config::one_of({"float32"}), {.key = "dtype"});

// Of the layers so far, by name.
using Places = std::map<std::string, size_t>;

size_t find_input(const config::Value& reference, const Layer& layer, const Places& earlier) {
  if (reference.kind() == config::Value::Kind::integer) {
    if (reference.integer() >= 0 && reference.integer() < std::ssize(earlier)) return reference.integer();
  } else if (reference.is_scalar() && earlier.contains(reference.text())) {
    return earlier.at(reference.text());
  }
  std::vector<std::string> names(earlier.size());
  for (const auto& [name, place] : earlier) names[place] = name;
  throw layer.location.error(fmt::format("{} takes the input {}, but no earlier layer has that name or index",
                                         layer.title(), reference.describe()),
                             nearest_name(reference.text(), names) ? suggest_name(reference.text(), names)
                                                                   : "name a layer that stands above it");
}

void connect(Layer& layer, const config::Value& inputs, const Places& earlier) {
  const Arity arity = layer.kind->arity;
  if ((arity == Arity::none) != earlier.empty()) {
    throw layer.location.error("a network has one Input layer, which comes first",
                               "start with '- Input: {shape: [~, ~, num_bands]}'");
  }
  if (inputs.is_null() && !earlier.empty()) layer.inputs = {earlier.size() - 1};
  if (inputs.is_scalar() || inputs.is_map()) layer.inputs = {find_input(inputs, layer, earlier)};
  for (const config::Value& input : inputs.items()) layer.inputs.push_back(find_input(input, layer, earlier));

  const auto count = std::ssize(layer.inputs);
  if (arity == Arity::one && count != 1) {
    throw layer.location.error(fmt::format("{} takes one input, but has {}", layer.title(), count),
                               "join several with Concatenate or Add first");
  }
  if (arity == Arity::several && count < 2) {
    throw layer.location.error(fmt::format("{} takes two or more inputs, but has {}", layer.title(), count),
                               "name them, as in 'inputs: [down1, up1]'");
  }
}

std::set<std::string> given_names(const std::vector<config::Component>& components) {
  std::set<std::string> names;
  for (const config::Component& component : components) {
    const config::Value& name = component.arguments.at("name");
    if (name.is_null()) continue;
    if (!name.is_scalar() || name.text().empty())
      throw component.location.error("a layer's name must be text, but got " + name.describe());
    if ((name.text() + "/").starts_with("__checkpoint__/"))
      throw component.location.error("the name '__checkpoint__' is kept for checkpoints", "rename the layer");
    names.insert(name.text());
  }
  return names;
}

}  // namespace

std::string Layer::title() const { return fmt::format("layer '{}' ({})", name, kind->name); }

std::string UniqueNames::take(const std::string& stem) {
  std::string name = stem;
  while (!taken_.insert(name).second) name = fmt::format("{}_{}", stem, ++serials_[stem]);
  return name;
}

const config::OptionList& common_arguments() {
  static const config::OptionList options = {&kName, &kInputs, &kTrainable, &kTraining, &kType};
  return options;
}

CommonArguments take_common_arguments(config::Component& component) {
  static const config::Schema schema = [] {
    config::Schema made;
    made.add("", common_arguments());
    return made;
  }();
  config::Config common(schema, component.name);
  std::erase_if(component.arguments.members(), [&](const config::Member& member) {
    if (schema.find(member.key) == nullptr) return false;
    common.apply(member.key, member.value);
    return true;
  });
  return {common.find(kName).value_or(""), common.value(kInputs), common.get(kTrainable), common.get(kTraining)};
}

Network read_layers(const config::Value& layers) {
  if (layers.items().size() < 2 || std::ssize(layers.items()) > kMostLayers) {
    throw layers.location().error(
        fmt::format("'layers' must be a list of 2 to {} layers, but got {}", kMostLayers, layers.describe()),
        "write each on a line, starting with '- Input: {shape: [~, ~, num_bands]}'");
  }
  std::vector<config::Component> components;
  for (const config::Value& item : layers.items()) components.push_back(config::read_component(item, "layer"));
  // Unnamed layers are numbered as Keras does it, passing over the names that the user gave.
  UniqueNames names(given_names(components));

  Network network;
  Places places;
  for (config::Component& component : components) {
    const LayerKind& kind = find_layer_kind(component);
    const CommonArguments common = take_common_arguments(component);
    Layer layer{.kind = &kind,
                .name = common.name.empty() ? names.take(kind.default_name) : common.name,
                .arguments = config::read_arguments(component, kind.arguments),
                .location = component.location,
                .trainable = common.trainable,
                .training = common.training};
    connect(layer, common.inputs, places);
    if (!places.emplace(layer.name, places.size()).second)
      throw layer.location.error(fmt::format("two layers are named '{}'", layer.name), "rename one of them");
    network.layers.push_back(std::move(layer));
  }
  return network;
}

config::Value layers_as_config(const Network& network) {
  config::Value list = config::Value::list();
  for (const Layer& layer : network.layers) {
    config::Value arguments = config::Value::map({{"name", layer.name}});
    if (!layer.inputs.empty()) arguments["inputs"] = config::Value::list();
    for (const size_t input : layer.inputs) arguments["inputs"].items().emplace_back(network.layers[input].name);
    if (!layer.trainable) arguments[kTrainable.key] = false;
    if (!layer.training) arguments[kTraining.key] = false;
    const config::Value own = layer.arguments.resolved();
    arguments.members().insert(arguments.members().end(), own.members().begin(), own.members().end());
    list.items().push_back(config::Value::map({{layer.kind->name, arguments}}));
  }
  return list;
}

void append_layer(Network& network, const std::string& kind, config::Value arguments) {
  config::Value layers = layers_as_config(network);
  layers.items().push_back(config::Value::map({{kind, std::move(arguments)}}));
  network.layers = read_layers(layers).layers;
}

std::string activation_of(const Layer& layer) {
  if (layer.kind->name == "Softmax" || layer.kind->name == "ReLU") return lower_case(layer.kind->name);
  const config::Value activation = layer.arguments.resolved().at("activation");
  return activation.is_text() ? lower_case(activation.text()) : "linear";
}

Network without_last_softmax(Network network) {
  Layer& last = network.layers.back();
  if (activation_of(last) != "softmax") return network;
  if (last.kind->name != "Softmax") {
    last.arguments.apply("activation", "linear");
  } else if (last.inputs.at(0) + 2 == network.layers.size()) {
    network.layers.pop_back();
  }
  return network;
}

void set_trainable(Network& network, const std::string& name, bool trainable) {
  std::vector<std::string> others;
  for (Layer& layer : network.layers) {
    if (layer.name == name || layer.name.starts_with(name + "/")) {
      layer.trainable = trainable;
    } else {
      others.push_back(layer.name);
    }
  }
  if (others.size() < network.layers.size()) return;
  throw Error(fmt::format("the network has no layer '{}'", name),
              nearest_name(name, others) ? suggest_name(name, others) : "'delta build' lists its layers");
}

Weights initial_weights(const Network& network, const std::vector<WeightDeclaration>& declarations, uint64_t seed) {
  Weights weights = initial_weights(declarations, seed);
  if (!network.given_weights) return weights;
  for (auto& [name, weight] : weights) {
    const auto given = network.given_weights->find(name);
    if (given == network.given_weights->end()) continue;
    if (given->second.shape != weight.shape) {
      throw Error(fmt::format("the pretrained weight '{}' was made for another size of input", name),
                  "give this network's Input the pretrained model's shape");
    }
    weight = given->second;
  }
  return weights;
}

}  // namespace delta::ml
