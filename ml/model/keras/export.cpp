#include "ml/model/keras/export.h"

#include <fmt/core.h>

#include <cctype>
#include <cmath>
#include <limits>
#include <set>

#include "config/json.h"
#include "ml/model/keras/weight_matching.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml::keras {
namespace {

using config::Value;

// Gives names that both TensorFlow and HDF5 accept, each once.
class Namer {
 public:
  std::string next(std::string wish) {
    for (size_t index = 0; index < wish.size(); ++index) {
      const char letter = wish[index];
      const bool starts_part = index == 0 || wish[index - 1] == '/';
      const bool is_joint =
          letter == '_' || letter == '-' || letter == '.' || (letter == '/' && index + 1 < wish.size());
      if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || (is_joint && !starts_part)) continue;
      wish[index] = starts_part ? 'x' : '_';
    }
    std::string name = wish;
    for (int serial = 1; !taken_.insert(name).second; ++serial) name = fmt::format("{}_{}", wish, serial);
    return name;
  }

 private:
  std::set<std::string> taken_;
};

std::vector<std::string> keras_names(const Network& network, Namer& namer) {
  std::vector<std::string> names;
  names.reserve(network.layers.size());
  for (const Layer& layer : network.layers) names.push_back(namer.next(layer.name));
  return names;
}

Value reference(const std::string& layer) { return Value::list({layer, 0, 0}); }

Value layer_entry(const std::string& kind, const std::string& name, Value arguments,
                  const std::vector<std::string>& inputs, bool training = true) {
  Value call = Value::list();
  for (const std::string& input : inputs) {
    call.items().push_back(reference(input));
    call.items().back().items().push_back(training ? Value::map() : Value::map({{"training", false}}));
  }
  arguments["name"] = name;
  return Value::map({{"class_name", kind},
                     {"config", arguments},
                     {"name", name},
                     {"inbound_nodes", inputs.empty() ? Value::list() : Value::list({call})}});
}

Value input_entry(const Layer& layer, const std::string& name) {
  Value shape = Value::list({Value()});
  Value arguments = layer.arguments.resolved();
  for (const Value& side : arguments["shape"].items()) shape.items().push_back(side.is_numeric() ? side : Value());
  return layer_entry("InputLayer", name, Value::map({{"batch_input_shape", shape}, {"dtype", "float32"}}), {});
}

Value standardisation(const InputDescription& inputs) {
  Value means = Value::list();
  Value variances = Value::list();
  for (size_t band = 0; band < inputs.bands.size(); ++band) {
    const Standardisation rule = standardisation_of(inputs, band);
    means.items().emplace_back(double{rule.shift});
    // A band that was constant is fed as zero.
    variances.items().emplace_back(rule.gain != 0 ? std::pow(rule.gain, -2.0) : std::numeric_limits<float>::max());
  }
  return Value::map({{"axis", -1}, {"mean", means}, {"variance", variances}});
}

Value keras_arguments(const Layer& layer) {
  Value arguments = layer.arguments.resolved();
  arguments["trainable"] = layer.trainable;
  return arguments;
}

Value network_config(const Model& model, const NetworkShape& shape, const std::vector<std::string>& names,
                     Namer& namer) {
  const std::vector<Layer>& layers = model.network.layers;
  Value entries = Value::list({input_entry(layers[0], names[0])});
  std::vector<std::string> sources = names;
  if (model.inputs.standardised) {
    sources[0] = namer.next("standardize");
    entries.items().push_back(layer_entry("Normalization", sources[0], standardisation(model.inputs), {names[0]}));
  }
  for (size_t index = 1; index < layers.size(); ++index) {
    const Layer& layer = layers[index];
    std::vector<std::string> inputs;
    inputs.reserve(layer.inputs.size());
    for (const size_t input : layer.inputs) inputs.push_back(sources[input]);
    entries.items().push_back(
        layer_entry(layer.kind->name, names[index], keras_arguments(layer), inputs, layer.training));
  }
  std::string output = names.back();
  if (model.output.logits && !shape.ends_in_softmax && !shape.ends_in_sigmoid &&
      model.output.kind != OutputDescription::Kind::reconstruction) {
    output = namer.next("probabilities");
    const Value arguments = Value::map({{"activation", shape.output_channels == 1 ? "sigmoid" : "softmax"}});
    entries.items().push_back(layer_entry("Activation", output, arguments, {names.back()}));
  }
  return Value::map({{"class_name", "Functional"},
                     {"config", Value::map({{"name", "model"},
                                            {"layers", entries},
                                            {"input_layers", Value::list({reference(names[0])})},
                                            {"output_layers", Value::list({reference(output)})}})}});
}

}  // namespace

File export_model(const Model& model) {
  const NetworkShape shape = model.shape();
  Namer namer;
  const std::vector<std::string> names = keras_names(model.network, namer);
  File file{.attributes = {{"backend", "tensorflow"},
                           {kVersionAttribute, "2.11.0"},
                           {kNetworkAttribute, config::to_json(network_config(model, shape, names, namer))}}};

  std::map<std::string, std::vector<std::string>> weights_of;
  for (const WeightDeclaration& declared : shape.weights) weights_of[layer_of(declared.name)].push_back(declared.name);
  std::vector<std::vector<size_t>> inputs;
  for (const Layer& layer : model.network.layers) inputs.push_back(layer.inputs);
  // Keras loads by order. The layers that are added at either end have no weights, and do not change it.
  for (const size_t index : layer_order(inputs)) {
    const std::string& layer = model.network.layers[index].name;
    Group group{names[index], {}};
    for (const std::string& weight : weights_of[layer]) {
      group.arrays.push_back({names[index] + weight.substr(layer.size()), model.weights.at(weight)});
    }
    file.groups.push_back(std::move(group));
  }
  return file;
}

Weights exported_weights(File file, const Network& network) {
  Namer namer;
  const std::vector<std::string> names = keras_names(network, namer);
  std::map<std::string, std::string> own_names;
  for (size_t index = 0; index < names.size(); ++index) own_names[names[index]] = network.layers[index].name;
  Weights weights;
  for (Group& group : file.groups) {
    for (Array& array : group.arrays) {
      weights[own_names[group.name] + array.name.substr(layer_of(array.name).size())] = std::move(array.weight);
    }
  }
  return weights;
}

}  // namespace delta::ml::keras
