#include "formats/keras/export.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <set>

#include "base/wording.h"
#include "config/json.h"
#include "formats/keras/arguments.h"
#include "formats/keras/flatten.h"
#include "formats/keras/weight_matching.h"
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

void check_known_to_keras(const Layer& layer) {
  const Value arguments = layer.arguments.resolved();
  if (layer.kind->name != "ResizingLike" && member(arguments, "interpolation").text() != "bilinear_corners" &&
      lower_case(member(arguments, "mode").text()) != "crd") {
    return;
  }
  throw Error(fmt::format("Keras has nothing that does what {} does", layer.title()),
              "write a .delta or an .onnx file");
}

// The layers that Keras gets: ours, and those that it needs besides to give the same result.
class KerasNetwork {
 public:
  KerasNetwork(const Model& model, const NetworkShape& shape) {
    const std::vector<Layer>& layers = model.network.layers;
    const std::vector<std::string> names = keras_names(model.network, namer_);
    add("InputLayer", names[0], keras_arguments(layers[0]), {});
    if (model.inputs.standardised) append("Normalization", "standardize", standardisation(model.inputs));
    std::vector<size_t> outputs = {last()};
    for (size_t index = 1; index < layers.size(); ++index) {
      check_known_to_keras(layers[index]);
      std::vector<size_t> inputs = layers[index].inputs;
      for (size_t& input : inputs) input = outputs[input];
      add_own(layers[index], names[index], inputs);
      outputs.push_back(last());
    }
    if (model.output.logits && !shape.ends_in_softmax && !shape.ends_in_sigmoid) {
      append_activation("probabilities", shape.output_channels == 1 ? "sigmoid" : "softmax");
    }
    if (const Units* units = model.output.task->units()) {
      append("Rescaling", "in_units", Value::map({{"scale", units->deviation}, {"offset", units->mean}}));
    }
  }

  Value config() const {
    const Value model = Value::map({{"name", "model"},
                                    {"layers", entries_},
                                    {"input_layers", Value::list({reference(0)})},
                                    {"output_layers", Value::list({reference(last())})}});
    return Value::map({{"class_name", "Functional"}, {"config", model}});
  }

  // Keras loads weights by this order, and not by name.
  std::vector<std::string> names_in_order() const {
    std::vector<std::string> names;
    for (const size_t index : layer_order(inputs_)) names.push_back(names_[index]);
    return names;
  }

 private:
  size_t last() const { return names_.size() - 1; }
  Value reference(size_t layer) const { return Value::list({names_[layer], 0, 0}); }

  void add(const std::string& kind, const std::string& name, Value arguments, const std::vector<size_t>& inputs,
           bool training = true) {
    Value call = Value::list();
    for (const size_t input : inputs) {
      call.items().push_back(reference(input));
      call.items().back().items().push_back(training ? Value::map() : Value::map({{"training", false}}));
    }
    arguments["name"] = name;
    const Value calls = inputs.empty() ? Value::list() : Value::list({call});
    entries_.items().push_back(
        Value::map({{"class_name", kind}, {"config", arguments}, {"name", name}, {"inbound_nodes", calls}}));
    names_.push_back(name);
    inputs_.push_back(inputs);
  }

  void append(const std::string& kind, const std::string& wished_name, Value arguments) {
    add(kind, namer_.next(wished_name), std::move(arguments), {last()});
  }

  void append_activation(const std::string& wished_name, const char* function) {
    append("Activation", wished_name, Value::map({{"activation", function}}));
  }

  // Keras stores a call of TensorFlow as one reference, with the other arguments by name.
  void add_call(const std::string& name, const std::string& function, const std::vector<size_t>& inputs, Value others) {
    const bool slices = function.ends_with("getitem");
    add(slices ? "SlicingOpLambda" : "TFOpLambda", name, Value::map({{"function", function}}), inputs);
    Value call = reference(inputs[0]);
    call.items().push_back(std::move(others));
    entries_.items().back()["inbound_nodes"] = Value::list({call});
  }

  // Each symmetric padding of one pixel repeats the edge once more.
  void add_edge_padding(const Margins& margins, const std::string& name, size_t input) {
    const auto& [before, after] = margins;
    for (int64_t done = 0; done < std::max({before.rows, before.columns, after.rows, after.columns, int64_t{1}});
         ++done) {
      const auto next = [&](int64_t first, int64_t second) {
        return Value::list({first > done ? 1 : 0, second > done ? 1 : 0});
      };
      const Value sides =
          Value::list({next(0, 0), next(before.rows, after.rows), next(before.columns, after.columns), next(0, 0)});
      add_call(done == 0 ? name : namer_.next(name), "compat.v1.pad", {done == 0 ? input : last()},
               Value::map({{"paddings", sides}, {"mode", "SYMMETRIC"}}));
    }
  }

  // False unless it is one of the layers that Keras has only as a function of TensorFlow's.
  bool add_as_call(const Layer& layer, const std::string& name, const std::vector<size_t>& inputs) {
    const std::string& kind = layer.kind->name;
    Value own = keras_arguments(layer);
    if (kind == "Divide") {
      add_call(name, "math.truediv", inputs, Value::map({{"y", reference(inputs[1])}}));
    } else if (kind == "ChannelPooling") {
      add_call(name, "math.reduce_" + own["function"].text(), inputs, Value::map({{"axis", -1}, {"keepdims", true}}));
    } else if (kind == "DepthToSpace") {
      add_call(name, "nn.depth_to_space", inputs, Value::map({{"block_size", own["block_size"]}}));
    } else if (kind == "ChannelSlice") {
      const Value part =
          Value::map({{"start", member(own, "start")}, {"stop", member(own, "stop")}, {"step", member(own, "step")}});
      const Value all = Value::map({{"class_name", "__ellipsis__"}});
      add_call(name, "__operators__.getitem", inputs, Value::map({{"slice_spec", Value::list({all, part})}}));
    } else if (kind == "EdgePadding2D") {
      add_edge_padding(padding_margins(layer), name, inputs[0]);
    } else {
      return false;
    }
    return true;
  }

  // Keras 2.11 has no name for some of our activations, so they follow as layers.
  void add_own(const Layer& layer, const std::string& name, const std::vector<size_t>& inputs) {
    if (add_as_call(layer, name, inputs)) return;
    Value arguments = keras_arguments(layer);
    const std::string function = member(arguments, "activation").text();
    static const std::set<std::string> unnamed = {"relu6", "leaky_relu", "mish", "gelu_tanh", "sqrt", "log"};
    if (unnamed.contains(function)) arguments["activation"] = "linear";
    add(layer.kind->name, name, arguments, inputs, layer.training);
    const size_t own = last();
    const std::string follower = name + "_" + function;
    if (function == "relu6") append("ReLU", follower, Value::map({{"max_value", 6.0}}));
    if (function == "leaky_relu") append("LeakyReLU", follower, Value::map({{"alpha", 0.2}}));
    if (function == "gelu_tanh") add_call(namer_.next(follower), "nn.gelu", {own}, Value::map({{"approximate", true}}));
    if (function == "sqrt" || function == "log")
      add_call(namer_.next(follower), "math." + function, {own}, Value::map());
    if (function == "mish") {
      append_activation(name + "_softplus", "softplus");
      append_activation(name + "_tanh", "tanh");
      add("Multiply", namer_.next(follower), {}, {own, last()});
    }
  }

  Namer namer_;
  Value entries_ = Value::list();
  std::vector<std::string> names_;
  std::vector<std::vector<size_t>> inputs_;
};

// One for each layer, in the network's order.
std::vector<Group> groups_of(const Model& model) {
  std::map<std::string, std::vector<std::string>> weights_of;
  for (const WeightDeclaration& each : model.shape().weights) weights_of[layer_of(each.name)].push_back(each.name);
  Namer namer;
  std::vector<Group> groups;
  for (const Layer& layer : model.network.layers) {
    Group group{namer.next(layer.name), {}};
    for (const std::string& weight : weights_of[layer.name]) {
      group.arrays.push_back({group.name + weight.substr(layer.name.size()), model.weights.at(weight)});
    }
    groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace

File export_model(const Model& model) {
  const KerasNetwork network(model, model.shape());
  File file{.attributes = {{"backend", "tensorflow"},
                           {kVersionAttribute, "2.11.0"},
                           {kNetworkAttribute, config::to_json(network.config())}}};
  std::map<std::string, std::vector<Array>> arrays;
  for (Group& group : groups_of(model)) arrays[group.name] = std::move(group.arrays);
  for (const std::string& name : network.names_in_order()) file.groups.push_back({name, std::move(arrays[name])});
  return file;
}

std::vector<Group> groups_in_order(const Model& model) {
  std::vector<Group> groups = groups_of(model);
  std::vector<Group> ordered;
  for (const size_t index : layer_order(model.network)) ordered.push_back(std::move(groups[index]));
  return ordered;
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
