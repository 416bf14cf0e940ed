#include "formats/native/description.h"

#include <fmt/core.h>

#include "formats/native/description_fields.h"
#include "formats/native/input_description.h"

namespace delta::ml {
namespace {

using config::Value;
using description::enum_field;
using description::field;
using description::part;
using description::word_for;

bool is_set(const Value& map, const char* key) {
  return map.find(key) != nullptr && field(map, key, config::boolean());
}

Value describe_classes(const imagery::ClassTable& classes) {
  Value list = Value::list();
  for (const imagery::MapClass& each : classes) {
    Value map = Value::map({{"value", each.value},
                            {"name", each.name},
                            {"color", imagery::format_color(each.color)},
                            {"weight", each.weight}});
    if (each.label_color) map["label_color"] = imagery::format_color(*each.label_color);
    list.items().push_back(map);
  }
  return list;
}

imagery::ClassTable read_classes(const Value& list) {
  imagery::ClassTable classes;
  for (const Value& map : list.items()) {
    imagery::MapClass each{.value = field(map, "value", config::integer(INT32_MIN, UINT32_MAX)),
                           .name = field(map, "name", config::text()),
                           .color = field(map, "color", config::color()),
                           .weight = field(map, "weight", config::number(config::kNotNegative))};
    if (map.find("label_color") != nullptr) each.label_color = field(map, "label_color", config::color());
    if (!classes.empty() && classes.back().value >= each.value) throw Error("its classes are not in order");
    classes.push_back(each);
  }
  if (classes.empty()) throw Error("its description has no classes");
  return classes;
}

// The kind of output whose classes have targets. The other kinds are the tasks' names.
constexpr const char* kTargetsKind = "targets";

Value describe_output(const Model& model) {
  const OutputDescription& output = model.output;
  const Task& task = *output.task;
  Value map = Value::map({{"kind", output.targets.empty() ? task.name : kTargetsKind}, {"logits", output.logits}});
  if (task.has_classes) map["classes"] = describe_classes(model.classes);
  if (!task.stored().is_null()) map[task.name] = task.stored();
  if (!output.targets.empty()) {
    map["targets"] = Value::list();
    for (const std::vector<double>& row : output.targets) map["targets"].items().push_back(config::list_of(row));
  }
  if (output.threshold != OutputDescription().threshold) map["threshold"] = output.threshold;
  if (model.is_output_unclear) map["unclear"] = true;
  return map;
}

OutputDescription read_output(const Value& map) {
  std::vector<std::string> kinds;
  for (const TaskPtr& task : all_tasks()) kinds.push_back(task->name);
  kinds.insert(kinds.begin() + 1, kTargetsKind);
  const std::string kind = field(map, "kind", config::one_of(kinds));
  OutputDescription output{.logits = field(map, "logits", config::boolean())};
  if (kind == kTargetsKind) {
    output.targets = field(map, "targets", config::one_or_more(config::one_or_more(config::number())));
  }
  if (map.find("threshold") != nullptr) output.threshold = field(map, "threshold", config::number());
  for (const TaskPtr& task : all_tasks()) {
    if (task->name == kind) output.task = task->restored(map);
  }
  return output;
}

}  // namespace

Value describe_model(const Model& model) {
  Value description = Value::map({{"inputs", describe_inputs(model.inputs)},
                                  {"output", describe_output(model)},
                                  {"foreign", model.is_foreign},
                                  {"tile_size", Value::list({model.tile_size.rows, model.tile_size.columns})},
                                  {"layers", layers_as_config(model.network)}});
  if (model.is_foreign && model.maker == Maker::onnx) description["from_onnx"] = true;
  if (model.is_foreign && model.maker == Maker::keras) description["from_keras"] = true;
  return description;
}

Model read_description(const Value& description) {
  const Value output = part(description, "output");
  const auto tile = field(description, "tile_size", config::integer_pair(1, 65536));
  Model model{.network = read_layers(part(description, "layers")),
              .inputs = read_inputs(part(description, "inputs")),
              .tile_size = {tile[0], tile[1]},
              .output = read_output(output),
              .is_foreign = is_set(description, "foreign"),
              .is_output_unclear = is_set(output, "unclear")};
  if (is_set(description, "from_onnx")) model.maker = Maker::onnx;
  if (is_set(description, "from_keras")) model.maker = Maker::keras;
  if (model.output.task->has_classes) model.classes = read_classes(part(output, "classes"));
  return model;
}

}  // namespace delta::ml
