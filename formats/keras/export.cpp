#include "formats/keras/export.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <set>

#include "base/wording.h"
#include "config/component.h"
#include "config/json.h"
#include "formats/keras/weight_matching.h"
#include "formats/native/delta_file.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml::keras {
namespace {

using config::Value;

// A name that both TensorFlow and HDF5 accept, and that is not taken yet.
std::string take_name(std::string wish, UniqueNames& taken) {
  for (size_t index = 0; index < wish.size(); ++index) {
    const char letter = wish[index];
    const bool starts_part = index == 0 || wish[index - 1] == '/';
    const bool is_joint = letter == '_' || letter == '-' || letter == '.' || (letter == '/' && index + 1 < wish.size());
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || (is_joint && !starts_part)) continue;
    wish[index] = starts_part ? 'x' : '_';
  }
  return taken.take(wish);
}

Value keras_object(const std::string& kind, const Value& arguments) {
  return Value::map({{"class_name", kind}, {"config", arguments.is_map() ? arguments : Value::map()}});
}

// We take a name in any case, with or without underscores. Keras takes each in snake case.
Value keras_initializer(const Value& given) {
  const config::Component component = read_keras_object(given, "initializer");
  std::string name = lower_case(component.name);
  std::erase(name, '_');
  for (const std::string_view ending : {"uniform", "normal", "scaling"}) {
    if (name != ending && name.ends_with(ending)) name.insert(name.end() - std::ssize(ending), '_');
  }
  Value arguments = component.arguments;
  std::erase_if(arguments.members(), [](const config::Member& each) { return each.value.is_null(); });
  for (config::Member& each : arguments.members()) {
    if (each.value.is_text()) each.value = lower_case(each.value.text());
  }
  return keras_object(name, arguments);
}

Value keras_regularizer(const Value& given) {
  const Regularizer regularizer = regularizer_type().read(given);
  return keras_object("L1L2", Value::map({{"l1", regularizer.l1}, {"l2", regularizer.l2}}));
}

Value keras_shape(const Value& given) {
  Value shape = given.is_list() ? given : Value::list({given});
  for (Value& side : shape.items()) {
    if (!side.is_numeric()) side = Value();
  }
  return shape;
}

Value keras_value(const Layer& layer, const std::string& key, const Value& given) {
  if (key.ends_with("_initializer")) return keras_initializer(given);
  if (key.ends_with("_regularizer")) return keras_regularizer(given);
  if (key.ends_with("shape")) return keras_shape(given);
  // One axis is always the last, and GroupNormalization fails on any other way to say so.
  if (key == "axis" && given.items().size() <= 1) return -1;
  if (layer.kind->name == "ReflectionPadding2D" && given.is_scalar()) return Value::list({given, given});
  if (!given.is_text()) return given;
  const std::string word = lower_case(given.text());
  return word == "silu" ? "swish" : word;
}

Value keras_arguments(const Layer& layer) {
  Value arguments = layer.arguments.resolved();
  for (config::Member& each : arguments.members()) each.value = keras_value(layer, each.key, each.value);
  if (layer.inputs.empty()) {
    Value shape = arguments["shape"];
    shape.items().insert(shape.items().begin(), Value());
    return Value::map({{"batch_input_shape", shape}, {"dtype", "float32"}});
  }
  arguments["trainable"] = layer.trainable;
  return arguments;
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
  if (layer.kind->name != "ResizingLike" && arguments.at("interpolation").text() != "bilinear_corners" &&
      lower_case(arguments.at("mode").text()) != "crd") {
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
    std::vector<std::string> names;
    for (const Layer& layer : layers) names.push_back(take_name(layer.name, taken_));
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
    add(kind, take_name(wished_name, taken_), std::move(arguments), {last()});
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
    const Extent most = max(before, after);
    for (int64_t done = 0; done < std::max({most.rows, most.columns, int64_t{1}}); ++done) {
      const auto next = [&](int64_t first, int64_t second) {
        return Value::list({first > done ? 1 : 0, second > done ? 1 : 0});
      };
      const Value sides =
          Value::list({next(0, 0), next(before.rows, after.rows), next(before.columns, after.columns), next(0, 0)});
      add_call(done == 0 ? name : take_name(name, taken_), "compat.v1.pad", {done == 0 ? input : last()},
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
      const Value part = Value::map({{"start", own.at("start")}, {"stop", own.at("stop")}, {"step", own.at("step")}});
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
    const std::string function = arguments.at("activation").text();
    static const std::set<std::string> unnamed = {"relu6", "leaky_relu", "mish", "gelu_tanh", "sqrt", "log"};
    if (unnamed.contains(function)) arguments["activation"] = "linear";
    add(layer.kind->name, name, arguments, inputs, layer.training);
    const size_t own = last();
    const std::string follower = name + "_" + function;
    if (function == "relu6") append("ReLU", follower, Value::map({{"max_value", 6.0}}));
    if (function == "leaky_relu") append("LeakyReLU", follower, Value::map({{"alpha", 0.2}}));
    if (function == "gelu_tanh")
      add_call(take_name(follower, taken_), "nn.gelu", {own}, Value::map({{"approximate", true}}));
    if (function == "sqrt" || function == "log")
      add_call(take_name(follower, taken_), "math." + function, {own}, Value::map());
    if (function == "mish") {
      append_activation(name + "_softplus", "softplus");
      append_activation(name + "_tanh", "tanh");
      add("Multiply", take_name(follower, taken_), {}, {own, last()});
    }
  }

  UniqueNames taken_;
  Value entries_ = Value::list();
  std::vector<std::string> names_;
  std::vector<std::vector<size_t>> inputs_;
};

// One for each layer, in the network's order.
std::vector<Group> groups_of(const Model& model) {
  std::map<std::string, std::vector<std::string>> weights_of;
  for (const WeightDeclaration& each : model.shape().weights) weights_of[layer_of(each.name)].push_back(each.name);
  UniqueNames taken;
  std::vector<Group> groups;
  for (const Layer& layer : model.network.layers) {
    Group group{take_name(layer.name, taken), {}};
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
  file.attributes.merge(own_metadata(model));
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

Model read_own_export(File file) {
  Model model = described_model(file.attributes);
  UniqueNames taken;
  std::map<std::string, std::string> own_names;
  for (const Layer& layer : model.network.layers) own_names[take_name(layer.name, taken)] = layer.name;
  for (Group& group : file.groups) {
    for (Array& array : group.arrays)
      model.weights[own_names[group.name] + array.name.substr(layer_of(array.name).size())] = std::move(array.weight);
  }
  check_checksum(file.attributes, model.weights);
  return model;
}

}  // namespace delta::ml::keras
