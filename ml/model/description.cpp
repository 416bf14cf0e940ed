#include "ml/model/description.h"

#include <fmt/core.h>

#include <algorithm>

namespace delta::ml {
namespace {

using config::Value;
using NodataSource = imagery::NodataValue::Source;

template <class T>
T field(const Value& map, std::string_view key, const config::Type<T>& type) {
  const Value* found = map.find(key);
  try {
    if (found != nullptr) return type.read(*found);
  } catch (const config::Mismatch&) {
  }
  throw Error(fmt::format("its description lacks '{}' as {}", key, type.description.words));
}

Value part(const Value& map, std::string_view key) { return field(map, key, config::any("a map or list")); }

std::string hexadecimal(imagery::Color color) { return fmt::format("#{:06x}", color); }

// Each list is in the order of its enumeration.
const std::vector<std::string> kNodataSources = {"file", "none", "given"};
const std::vector<std::string> kNodataRules = {"all", "any"};
const std::vector<std::string> kAlphaUses = {"auto", "mask", "data"};

template <class Enum>
Value word_for(Enum value, const std::vector<std::string>& words) {
  return words.at(static_cast<size_t>(value));
}

template <class Enum>
Enum enum_field(const Value& map, std::string_view key, const std::vector<std::string>& words) {
  return static_cast<Enum>(std::ranges::find(words, field(map, key, config::one_of(words))) - words.begin());
}

Value describe_inputs(const InputDescription& inputs) {
  Value bands = Value::list();
  for (const InputBand& band : inputs.bands) {
    bands.items().push_back(Value::map({{"number", band.number},
                                        {"name", band.name},
                                        {"mean", band.mean},
                                        {"deviation", band.deviation},
                                        {"minimum", band.minimum},
                                        {"maximum", band.maximum}}));
  }
  return Value::map({{"file_bands", inputs.file_bands},
                     {"bands", bands},
                     {"nodata_source", word_for(inputs.validity.nodata_value.source, kNodataSources)},
                     {"nodata_value", inputs.validity.nodata_value.value},
                     {"nodata_rule", word_for(inputs.validity.nodata_rule, kNodataRules)},
                     {"alpha", word_for(inputs.validity.alpha, kAlphaUses)},
                     {"fill", "mean"},
                     {"pixel_size", inputs.pixel_size},
                     {"standardized", inputs.standardised},
                     {"divisor", inputs.divisor}});
}

InputDescription read_inputs(const Value& map) {
  const auto band_number = config::integer(1, 65535);
  const auto number = config::number();
  InputDescription inputs;
  inputs.file_bands = static_cast<int>(field(map, "file_bands", config::integer(0, 65535)));
  const Value bands = part(map, "bands");
  for (const Value& band : bands.items()) {
    inputs.bands.push_back({.number = static_cast<int>(field(band, "number", band_number)),
                            .name = field(band, "name", config::text()),
                            .mean = field(band, "mean", number),
                            .deviation = field(band, "deviation", config::number(config::kNotNegative)),
                            .minimum = field(band, "minimum", number),
                            .maximum = field(band, "maximum", number)});
  }
  if (inputs.bands.empty()) throw Error("its description has no bands");
  inputs.validity = {
      {enum_field<NodataSource>(map, "nodata_source", kNodataSources), field(map, "nodata_value", number)},
      enum_field<imagery::NodataRule>(map, "nodata_rule", kNodataRules),
      enum_field<imagery::Alpha>(map, "alpha", kAlphaUses)};
  field(map, "fill", config::one_of({"mean"}));
  inputs.pixel_size = field(map, "pixel_size", config::number(config::kNotNegative));
  inputs.standardised = field(map, "standardized", config::boolean());
  inputs.divisor = field(map, "divisor", config::number(config::kPositive));
  return inputs;
}

Value describe_classes(const imagery::ClassTable& classes) {
  Value list = Value::list();
  for (const imagery::MapClass& each : classes) {
    Value map = Value::map(
        {{"value", each.value}, {"name", each.name}, {"color", hexadecimal(each.color)}, {"weight", each.weight}});
    if (each.label_color) map["label_color"] = hexadecimal(*each.label_color);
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

using OutputKind = OutputDescription::Kind;
const std::vector<std::string> kOutputKinds = {"classes", "targets", "reconstruction"};

Value describe_output(const Model& model) {
  const OutputDescription& output = model.output;
  Value map = Value::map({{"kind", word_for(output.kind, kOutputKinds)}, {"logits", output.logits}});
  if (output.kind != OutputKind::reconstruction) map["classes"] = describe_classes(model.classes);
  if (output.kind == OutputKind::targets) {
    map["targets"] = Value::list();
    for (const std::vector<double>& row : output.targets) map["targets"].items().push_back(config::list_of(row));
  }
  return map;
}

OutputDescription read_output(const Value& map) {
  OutputDescription output{.kind = enum_field<OutputKind>(map, "kind", kOutputKinds),
                           .logits = field(map, "logits", config::boolean())};
  if (output.kind == OutputKind::targets) {
    output.targets = field(map, "targets", config::one_or_more(config::one_or_more(config::number())));
  }
  return output;
}

}  // namespace

Value describe_model(const Model& model) {
  return Value::map({{"inputs", describe_inputs(model.inputs)},
                     {"output", describe_output(model)},
                     {"foreign", model.is_foreign},
                     {"tile_size", Value::list({model.tile_size.rows, model.tile_size.columns})},
                     {"layers", layers_as_config(model.network)}});
}

Model read_description(const Value& description) {
  const Value output = part(description, "output");
  const auto tile = field(description, "tile_size", config::integer_pair(1, 65536));
  Model model{.network = read_layers(part(description, "layers")),
              .inputs = read_inputs(part(description, "inputs")),
              .tile_size = {tile[0], tile[1]},
              .output = read_output(output),
              .is_foreign = description.find("foreign") != nullptr && field(description, "foreign", config::boolean())};
  if (model.output.kind != OutputKind::reconstruction) model.classes = read_classes(part(output, "classes"));
  return model;
}

}  // namespace delta::ml
