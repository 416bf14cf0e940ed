// Writes a small Keras file from the JSON that Keras 2.11 stores for its layers.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/json.h"
#include "config/yaml.h"
#include "formats/keras/keras_file.h"

namespace delta::testing {

struct KerasLayer {
  std::string name;
  std::string kind;
  std::string arguments;  // as YAML, like `calls`
  std::string calls;      // its inbound_nodes
};

// A call of TensorFlow, whose first argument is the layer `first`.
inline KerasLayer tf_call(const std::string& name, const std::string& function, const std::string& first,
                          const std::string& others = "") {
  return {name, function.ends_with("getitem") ? "SlicingOpLambda" : "TFOpLambda", "{function: " + function + "}",
          "[[" + first + ", 0, 0, {" + others + "}]]"};
}

inline KerasLayer keras_layer(const std::string& name, const std::string& kind, const std::string& input,
                              const std::string& arguments = "") {
  return {name, kind, "{" + arguments + "}", "[[[" + input + ", 0, 0, {}]]]"};
}

// The layers follow an input named x, of three bands, and have no weights.
inline std::string keras_file(std::vector<KerasLayer> layers, std::map<std::string, std::string> attributes = {}) {
  using config::parse_yaml;
  using config::Value;
  layers.insert(layers.begin(), {"x", "InputLayer", "{batch_input_shape: [~, ~, ~, 3]}", "[]"});
  Value network =
      parse_yaml("{class_name: Functional, config: {layers: [], input_layers: [[x, 0, 0]], output_layers: [[" +
                 layers.back().name + ", 0, 0]]}}");
  ml::keras::File file{std::move(attributes), {}};
  for (const KerasLayer& layer : layers) {
    network["config"]["layers"].items().push_back(Value::map({{"class_name", layer.kind},
                                                              {"name", layer.name},
                                                              {"config", parse_yaml(layer.arguments)},
                                                              {"inbound_nodes", parse_yaml(layer.calls)}}));
    file.groups.push_back({layer.name, {}});
  }
  file.attributes.insert({{"backend", "tensorflow"}, {ml::keras::kVersionAttribute, "2.11.0"}});
  file.attributes[ml::keras::kNetworkAttribute] = config::to_json(network);
  return ml::keras::encode_hdf5(file);
}

}  // namespace delta::testing
