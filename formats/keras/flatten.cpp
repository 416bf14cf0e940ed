#include "formats/keras/flatten.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/wording.h"
#include "formats/keras/byte_reader.h"
#include "formats/keras/operations.h"
#include "ml/networks/network.h"

namespace delta::ml::keras {
namespace {

using config::Value;
// Each is the flat layer that makes it.
using Tensors = std::vector<size_t>;

// Calls that add no layer count too, so that shared nested models cannot multiply the work without bound.
constexpr int64_t kMostCalls = 4 * kMostLayers;

const std::string& kind_of(const Value& layer) { return layer.at("class_name").text(); }
const Value& arguments_of(const Value& layer) { return layer.at("config"); }

const std::string& name_of(const Value& layer) {
  return (layer.at("name").is_text() ? layer.at("name") : arguments_of(layer).at("name")).text();
}

// Before Keras 2.2, a Sequential's config was the list itself.
const std::vector<Value>& layers_of(const Value& model) {
  const Value& arguments = arguments_of(model);
  return (arguments.is_list() ? arguments : arguments.at("layers")).items();
}

bool is_sequential(const Value& layer) { return kind_of(layer) == "Sequential"; }
bool is_model(const Value& layer) {
  return is_sequential(layer) || arguments_of(layer).find("output_layers") != nullptr;
}
bool is_input(const Value& layer) { return kind_of(layer) == "InputLayer"; }

// A model with an input of its own has been called on that already, so its other calls count from 1.
int64_t first_call(const Value& layer) { return std::ranges::any_of(layers_of(layer), is_input) ? 1 : 0; }

// References are [layer, call, output, perhaps the call's arguments], and come alone, in lists or in maps.
void gather_references(const Value& tree, std::vector<const Value*>& references) {
  if (tree.items().size() >= 3 && tree.items()[0].is_text()) return references.push_back(&tree);
  if (tree.is_scalar()) throw damaged("its layers' connections cannot be understood");
  for (const Value& item : tree.items()) gather_references(item, references);
  for (const config::Member& each : tree.members()) gather_references(each.value, references);
}

std::vector<const Value*> references_in(const Value& tree) {
  std::vector<const Value*> references;
  gather_references(tree, references);
  return references;
}

// They act in training only. Most move the pixels and not the labels, so they are left out of further training too.
bool only_augments(const std::string& kind) {
  static const std::set<std::string> kinds = {"RandomFlip",   "RandomRotation",        "RandomTranslation",
                                              "RandomZoom",   "RandomContrast",        "RandomBrightness",
                                              "RandomHeight", "RandomWidth",           "GaussianDropout",
                                              "AlphaDropout", "ActivityRegularization"};
  return kinds.contains(kind);
}

void refuse_code(const Value& model) {
  for (const Value& layer : layers_of(model)) {
    const std::string& kind = kind_of(layer);
    if (kind.ends_with("Lambda") && !is_operation(kind)) {
      throw Error(fmt::format("layer '{}' is a {} layer, which holds code, and a model may not run code",
                              printable(name_of(layer)), printable(kind)),
                  "build the model again in Keras with a standard layer in its place, such as Rescaling or Multiply");
    }
    refuse_code(layer);
  }
}

// What a layer inherits from the models around it and from its call.
struct Context {
  std::string prefix;
  std::string group;
  bool trainable = true;
  bool training = true;
};

Context with_call_arguments(Context context, const Value& layer, const std::vector<const Value*>& references) {
  if (references.empty() || references[0]->items().size() < 4) return context;
  for (const config::Member& argument : references[0]->items()[3].members()) {
    if (argument.value.is_null()) continue;
    if (argument.key != "training" || argument.value != Value(false)) {
      throw Error(fmt::format("layer '{}' is called with '{}' set to {}, which is not supported",
                              printable(context.prefix + name_of(layer)), printable(argument.key),
                              printable(argument.value.describe())),
                  "build the model again in Keras without that argument");
    }
    context.training = false;
  }
  return context;
}

// The outputs of the calls that have been made within one functional model.
class Calls {
 public:
  explicit Calls(const Value& model) {
    for (const Value& layer : layers_of(model)) {
      if (!layers_.emplace(name_of(layer), Entry{first_call(layer), {}}).second) {
        throw damaged(fmt::format("two layers are named '{}'", printable(name_of(layer))));
      }
    }
  }

  std::vector<Tensors>& of(const std::string& layer) { return entry(layer).outputs; }

  // There is nothing until all those calls have been made.
  std::optional<Tensors> find(const std::vector<const Value*>& references) {
    Tensors tensors;
    for (const Value* reference : references) {
      const Entry& source = entry(reference->items()[0].text());
      const int64_t call = std::max(reference->items()[1].integer(), source.first_call) - source.first_call;
      const int64_t output = reference->items()[2].integer();
      if (call >= std::ssize(source.outputs)) return std::nullopt;
      if (output < 0 || output >= std::ssize(source.outputs[call])) throw damaged("a layer takes a missing output");
      tensors.push_back(source.outputs[call][output]);
    }
    return tensors;
  }

 private:
  struct Entry {
    int64_t first_call;
    std::vector<Tensors> outputs;
  };

  Entry& entry(const std::string& layer) {
    const auto found = layers_.find(layer);
    if (found == layers_.end()) throw damaged(fmt::format("it refers to a missing layer, '{}'", printable(layer)));
    return found->second;
  }

  std::map<std::string, Entry> layers_;
};

// Unset until the call that gives it has been made.
std::optional<Operand> operand_of(const Value& given, Calls& calls) {
  if (given.items().size() < 3 || !given.items()[0].is_text()) return Operand{.constant = given};
  if (given.items()[0].text() == "_CONSTANT_VALUE") return Operand{.constant = given.items()[2]};
  const std::optional<Tensors> tensors = calls.find({&given});
  return tensors ? std::optional(Operand{tensors->at(0)}) : std::nullopt;
}

// Before TensorFlow 2.4 the layer holds a node of its graph, and those of the operands that are constants.
void read_graph_node(const Value& arguments, OperationCall& call) {
  static const std::map<std::string, std::string> functions = {
      {"Add", "add"},         {"AddV2", "add"},       {"Sub", "subtract"},     {"Mul", "multiply"},
      {"RealDiv", "divide"},  {"Maximum", "maximum"}, {"Minimum", "minimum"},  {"Relu", "relu"},
      {"Sigmoid", "sigmoid"}, {"Tanh", "tanh"},       {"Identity", "identity"}};
  const std::string& type = arguments.at("node_def").at("op").text();
  call.function = functions.contains(type) ? functions.at(type) : type;
  for (const auto& [place, constant] : arguments.at("constants").members()) {
    call.first.insert(place == "0" ? call.first.begin() : call.first.end(), {.constant = constant});
  }
  if (call.first.size() != 2) return;
  call.others["y"] = call.first.back();
  call.first.pop_back();
}

std::optional<OperationCall> operation_call(const Value& layer, const std::vector<const Value*>& references,
                                            Calls& calls) {
  OperationCall call{arguments_of(layer).at("function").text()};
  for (const Value* reference : references) {
    const std::optional<Operand> operand = operand_of(*reference, calls);
    if (!operand) return std::nullopt;
    call.first.push_back(*operand);
  }
  if (!references.empty() && references[0]->items().size() > 3) {
    for (const auto& [key, value] : references[0]->items()[3].members()) {
      const std::optional<Operand> operand = operand_of(value, calls);
      if (!operand) return std::nullopt;
      call.others[key] = *operand;
    }
  }
  if (kind_of(layer) == "TensorFlowOpLayer") read_graph_node(arguments_of(layer), call);
  return call;
}

class Flattener {
 public:
  std::vector<FlatLayer> run(const Value& model) {
    add_input(model);
    const Tensors outputs = call_model(model, {0}, {});
    if (outputs.size() != 1) {
      throw Error(fmt::format("it has {}, and a model must have one", count_of(std::ssize(outputs), "output")),
                  "in Keras, save keras.Model(model.input, model.outputs[0])");
    }
    return needed_for(outputs[0]);
  }

 private:
  void add_input(const Value& model) {
    const std::vector<Value>& layers = layers_of(model);
    const auto inputs = std::ranges::count_if(layers, is_input);
    if (inputs > 1) throw Error(fmt::format("it has {} inputs, and a model must have one, the image", inputs));
    const Value& first = inputs == 1 ? *std::ranges::find_if(layers, is_input) : layers.front();
    Value shape = arguments_of(first).at("batch_input_shape");
    if (shape.is_null()) shape = arguments_of(model).at("build_input_shape");
    if (shape.items().size() != 4) {
      throw Error("its input is not a batch of images, with rows, columns and bands",
                  "start the model with keras.Input((None, None, bands))");
    }
    shape.items().erase(shape.items().begin());
    const std::string name = inputs == 1 ? name_of(first) : name_of(first) + "_input";
    add({.kind = "Input", .origin = name, .group = name, .arguments = Value::map({{"shape", shape}})});
  }

  size_t add(FlatLayer layer) {
    layer.name = names_.take(layer.origin);
    layers_.push_back(std::move(layer));
    return layers_.size() - 1;
  }

  void count_call() {
    if (++calls_ > kMostCalls) throw Error(fmt::format("it has more than {} layers", kMostLayers));
  }

  size_t operate(const Value& layer, const OperationCall& operation, const Context& context) {
    count_call();
    const std::string origin = context.prefix + name_of(layer);
    const auto add_part = [&](const std::string& kind, Value arguments, Tensors inputs) {
      return add({.kind = kind, .origin = origin, .arguments = std::move(arguments), .inputs = std::move(inputs)});
    };
    try {
      return add_operation(operation, add_part, squeezed_);
    } catch (const Error& error) {
      throw Error(fmt::format("layer '{}' calls tf.{}, which {}", printable(origin), printable(operation.function),
                              error.what()),
                  error.hint());
    }
  }

  // Any other layer would take the columns of such an input for its channels.
  size_t add_checked(const FlatLayer& layer) {
    if (layer.kind == "Reshape" ||
        std::ranges::none_of(layer.inputs, [&](size_t each) { return squeezed_.contains(each); }))
      return add(layer);
    if (layer.kind != "Activation" || layer.arguments.at("activation").text() == "softmax") {
      throw Error(fmt::format("layer '{}' takes an image without its axis of channels, which is not supported",
                              printable(layer.origin)),
                  "keep that axis, as x[..., :1] and keepdims=True do");
    }
    return *squeezed_.insert(add(layer)).first;
  }

  Tensors call(const Value& layer, const Tensors& inputs, Context context) {
    count_call();
    const Value& arguments = arguments_of(layer);
    if (kind_of(layer) == "InputSelectLayer") {
      const int64_t chosen = arguments.at("arg_number").integer();
      if (chosen < 0 || chosen >= std::ssize(inputs)) throw damaged("an InputSelectLayer chooses a missing input");
      return {inputs[chosen]};
    }
    if (context.prefix.empty()) context.group = name_of(layer);
    if (arguments.at("trainable") == Value(false)) context.trainable = false;
    FlatLayer flat{.kind = kind_of(layer),
                   .origin = context.prefix + name_of(layer),
                   .group = context.group,
                   .inputs = inputs,
                   .trainable = context.trainable,
                   .training = context.training};
    if (is_model(layer) || only_augments(flat.kind)) {
      context.prefix = flat.origin + "/";
      if (is_model(layer)) flat.inputs = call_model(layer, inputs, context);
      if (flat.inputs.size() != 1) return flat.inputs;
      // A layer that changes nothing lets Pretrained find the nested model's output by its name.
      flat.kind = "Activation";
      flat.arguments = Value::map({{"activation", "linear"}});
      return {add_checked(flat)};
    }
    flat.arguments = arguments;
    // An activation can be a layer of its own, such as LeakyReLU.
    const Value& activation = arguments.at("activation");
    if (!activation.is_map()) return {add_checked(flat)};
    flat.arguments["activation"] = "linear";
    context.prefix = flat.origin + "/";
    return call(activation, {add_checked(flat)}, context);
  }

  Tensors call_model(const Value& model, Tensors tensors, const Context& context) {
    if (!is_sequential(model)) return call_functional(model, tensors, context);
    for (const Value& layer : layers_of(model)) {
      if (!is_input(layer)) tensors = call(layer, tensors, context);
    }
    return tensors;
  }

  Tensors call_functional(const Value& model, const Tensors& inputs, const Context& context) {
    Calls calls(model);
    const std::vector<const Value*> entrances = references_in(arguments_of(model).at("input_layers"));
    if (entrances.size() != inputs.size()) throw damaged("a model is given the wrong number of inputs");
    for (size_t index = 0; index < inputs.size(); ++index) {
      calls.of(entrances[index]->items()[0].text()) = {{inputs[index]}};
    }
    // One pass is enough unless a layer is shared: its later calls wait for layers that stand below it.
    for (bool advanced = true; advanced;) {
      advanced = false;
      for (const Value& layer : layers_of(model)) {
        while (make_next_call(layer, calls, context)) advanced = true;
      }
    }
    const std::optional<Tensors> outputs = calls.find(references_in(arguments_of(model).at("output_layers")));
    if (!outputs) throw damaged("its layers do not lead from the input to the output");
    return *outputs;
  }

  bool make_next_call(const Value& layer, Calls& calls, const Context& context) {
    const std::vector<Value>& wanted = layer.at("inbound_nodes").items();
    std::vector<Tensors>& made = calls.of(name_of(layer));
    if (made.size() >= wanted.size()) return false;
    const std::vector<const Value*> references = references_in(wanted[made.size()]);
    if (is_operation(kind_of(layer))) {
      const std::optional<OperationCall> operation = operation_call(layer, references, calls);
      if (operation) made.push_back({operate(layer, *operation, context)});
      return operation.has_value();
    }
    const std::optional<Tensors> inputs = calls.find(references);
    if (inputs) made.push_back(call(layer, *inputs, with_call_arguments(context, layer, references)));
    return inputs.has_value();
  }

  std::vector<FlatLayer> needed_for(size_t output) {
    std::vector<bool> needed(layers_.size());
    needed[0] = needed[output] = true;
    for (size_t index = output; index > 0; --index) {
      if (!needed[index]) continue;
      for (const size_t input : layers_[index].inputs) needed[input] = true;
    }
    std::vector<FlatLayer> kept;
    std::vector<size_t> places(layers_.size());
    for (size_t index = 0; index <= output; ++index) {
      if (!needed[index]) continue;
      places[index] = kept.size();
      kept.push_back(std::move(layers_[index]));
      for (size_t& input : kept.back().inputs) input = places[input];
    }
    return kept;
  }

  std::vector<FlatLayer> layers_;
  std::set<size_t> squeezed_;
  UniqueNames names_;
  int64_t calls_ = 0;
};

}  // namespace

std::vector<FlatLayer> flatten(const Value& model) {
  if (!is_model(model) || layers_of(model).empty()) {
    throw Error(fmt::format("its network is a '{}', whose layers are in Python code and not in the file",
                            printable(kind_of(model))),
                "build it as a functional or Sequential model");
  }
  refuse_code(model);
  return Flattener().run(model);
}

}  // namespace delta::ml::keras
