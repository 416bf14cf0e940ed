#include "ml/model/input_description.h"

#include "ml/model/description_fields.h"

namespace delta::ml {
namespace {

using config::Value;
using description::enum_field;
using description::field;
using description::part;
using description::word_for;
using imagery::PreprocessingStep;
using NodataSource = imagery::NodataValue::Source;

// Each list is in the order of its enumeration.
const std::vector<std::string> kNodataSources = {"file", "none", "given"};
const std::vector<std::string> kNodataRules = {"all", "any"};
const std::vector<std::string> kAlphaUses = {"auto", "mask", "data"};
const std::vector<std::string> kFills = {"mean", "nodata"};

Value describe_steps(const imagery::PreprocessingSteps& steps) {
  Value list = Value::list();
  for (const PreprocessingStep& step : steps) {
    list.items().push_back(Value::map({{"name", word_for(step.kind, imagery::preprocessing_step_names())},
                                       {"arguments", config::list_of(step.arguments)}}));
  }
  return list;
}

imagery::PreprocessingSteps read_steps(const Value& list) {
  imagery::PreprocessingSteps steps;
  for (const Value& map : list.items()) {
    steps.push_back({enum_field<PreprocessingStep::Kind>(map, "name", imagery::preprocessing_step_names()),
                     field(map, "arguments", config::one_or_more(config::number()))});
    if (!has_usable_arguments(steps.back()))
      throw Error("its description has a preprocessing step with wrong arguments");
  }
  return steps;
}

// The first files knew one step, and gave its argument as `divisor`.
void read_divisor(const Value& map, InputDescription& inputs) {
  const double divisor = field(map, "divisor", config::number(config::kPositive));
  if (inputs.standardised) return;
  inputs.steps = {{PreprocessingStep::Kind::scale, {divisor}}};
  for (InputBand& band : inputs.bands) {
    band.mean_after_steps = band.mean / divisor;
    band.deviation_after_steps = band.deviation / divisor;
  }
}

}  // namespace

Value describe_inputs(const InputDescription& inputs) {
  Value bands = Value::list();
  for (const InputBand& band : inputs.bands) {
    bands.items().push_back(Value::map({{"number", band.number},
                                        {"name", band.name},
                                        {"mean", band.mean},
                                        {"deviation", band.deviation},
                                        {"minimum", band.minimum},
                                        {"maximum", band.maximum}}));
    if (inputs.steps.empty()) continue;
    bands.items().back()["mean_after_steps"] = band.mean_after_steps;
    bands.items().back()["deviation_after_steps"] = band.deviation_after_steps;
  }
  return Value::map({{"file_bands", inputs.file_bands},
                     {"bands", bands},
                     {"nodata_source", word_for(inputs.validity.nodata_value.source, kNodataSources)},
                     {"nodata_value", inputs.validity.nodata_value.value},
                     {"nodata_rule", word_for(inputs.validity.nodata_rule, kNodataRules)},
                     {"alpha", word_for(inputs.validity.alpha, kAlphaUses)},
                     {"fill", word_for(inputs.fill, kFills)},
                     {"raw_values", inputs.raw_values},
                     {"pixel_size", inputs.pixel_size},
                     {"standardized", inputs.standardised},
                     {"steps", describe_steps(inputs.steps)}});
}

InputDescription read_inputs(const Value& map) {
  const auto band_number = config::integer(1, 65535);
  const auto number = config::number();
  InputDescription inputs;
  inputs.file_bands = static_cast<int>(field(map, "file_bands", config::integer(0, 65535)));
  const bool has_steps = map.find("divisor") == nullptr;
  if (has_steps) inputs.steps = read_steps(part(map, "steps"));
  const Value bands = part(map, "bands");
  for (const Value& band : bands.items()) {
    inputs.bands.push_back({.number = static_cast<int>(field(band, "number", band_number)),
                            .name = field(band, "name", config::text()),
                            .mean = field(band, "mean", number),
                            .deviation = field(band, "deviation", config::number(config::kNotNegative)),
                            .minimum = field(band, "minimum", number),
                            .maximum = field(band, "maximum", number)});
    if (inputs.steps.empty()) continue;
    inputs.bands.back().mean_after_steps = field(band, "mean_after_steps", number);
    inputs.bands.back().deviation_after_steps =
        field(band, "deviation_after_steps", config::number(config::kNotNegative));
  }
  if (inputs.bands.empty()) throw Error("its description has no bands");
  inputs.validity = {
      {enum_field<NodataSource>(map, "nodata_source", kNodataSources), field(map, "nodata_value", number)},
      enum_field<imagery::NodataRule>(map, "nodata_rule", kNodataRules),
      enum_field<imagery::Alpha>(map, "alpha", kAlphaUses)};
  inputs.fill = enum_field<Fill>(map, "fill", kFills);
  inputs.raw_values = has_steps && field(map, "raw_values", config::boolean());
  inputs.pixel_size = field(map, "pixel_size", config::number(config::kNotNegative));
  inputs.standardised = field(map, "standardized", config::boolean());
  if (!has_steps) read_divisor(map, inputs);
  return inputs;
}

}  // namespace delta::ml
