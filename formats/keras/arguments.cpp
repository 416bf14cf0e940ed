#include "formats/keras/arguments.h"

#include <fmt/core.h>

#include <set>

#include "base/log.h"
#include "base/wording.h"
#include "config/component.h"
#include "config/json.h"

namespace delta::ml::keras {
namespace {

using config::Value;

// Whether the layer gives the same result without this argument. We compute in float32 whatever the policy.
bool has_no_effect(const std::string& key, const Value& value, bool is_taken) {
  static const std::set<std::string> skipped = {"name", "trainable", "dtype", "batch_input_shape"};
  static const Value defaults = Value::map({{"groups", 1}, {"renorm", false}, {"synchronized", false}});
  return value.is_null() || skipped.contains(key) || (key == "data_format" && value == Value("channels_last")) ||
         (!is_taken && member(defaults, key) == value);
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

Value keras_object(const std::string& kind, const Value& arguments) {
  return Value::map({{"class_name", kind}, {"config", arguments.is_map() ? arguments : Value::map()}});
}

// We take a name in any case, with or without underscores. Keras takes each in snake case.
Value keras_initializer(const Value& given) {
  const config::Component component =
      given.find("class_name") == nullptr
          ? config::read_component(given, "initializer")
          : config::Component{member(given, "class_name").text(), member(given, "config"), {}};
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

}  // namespace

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

}  // namespace delta::ml::keras
