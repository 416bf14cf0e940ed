#include "formats/native/input_description.h"

#include <algorithm>

#include "formats/native/description_fields.h"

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
const std::vector<std::string> kResamplings = {"nearest", "bilinear", "cubic", "average"};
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

Value describe_band_choice(const imagery::BandChoice& choice) {
  return std::visit([](const auto& each) { return Value(each); }, choice);
}

imagery::BandChoice read_band_choice(const Value& map, const char* key) {
  if (part(map, key).is_text()) return field(map, key, config::text());
  return static_cast<int>(field(map, key, config::integer(1, 65535)));
}

// Only what was set.
Value describe_reading(const imagery::Reading& reading) {
  Value map = Value::map();
  if (!reading.band_names.empty()) map["band_names"] = config::list_of(reading.band_names);
  if (!reading.subdatasets.empty()) map["subdatasets"] = config::list_of(reading.subdatasets);
  if (reading.scale) map["scale"] = *reading.scale;
  if (reading.offset) map["offset"] = *reading.offset;
  if (reading.quality_mask) map["quality_mask"] = *reading.quality_mask;
  if (reading.resampling) map["resampling"] = word_for(*reading.resampling, kResamplings);
  if (reading.mask && reading.mask->band) {
    map["mask_band"] = describe_band_choice(*reading.mask->band);
    map["mask_values"] = config::list_of(reading.mask->values);
    map["mask_bits"] = config::list_of(reading.mask->bits);
  }
  if (reading.expand_palette) map["expand_palette"] = *reading.expand_palette;
  if (reading.pixel_size > 0) map["pixel_size"] = *reading.pixel_size;
  return map;
}

template <class T>
std::optional<T> field_if_any(const Value& map, std::string_view key, const config::Type<T>& type) {
  return map.find(key) != nullptr ? std::optional(field(map, key, type)) : std::nullopt;
}

imagery::Reading read_reading(const Value& map) {
  const auto names = config::one_or_more(config::text());
  imagery::Reading reading{.band_names = field_if_any(map, "band_names", names).value_or(std::vector<std::string>()),
                           .subdatasets = field_if_any(map, "subdatasets", names).value_or(std::vector<std::string>()),
                           .scale = field_if_any(map, "scale", config::number(config::kPositive)),
                           .offset = field_if_any(map, "offset", config::number()),
                           .quality_mask = field_if_any(map, "quality_mask", config::boolean()),
                           .pixel_size = field_if_any(map, "pixel_size", config::number(config::kPositive)),
                           .expand_palette = field_if_any(map, "expand_palette", config::boolean())};
  if (map.find("mask_band") != nullptr) {
    reading.mask = {read_band_choice(map, "mask_band"),
                    field(map, "mask_values", config::one_or_more(config::integer())),
                    field(map, "mask_bits", config::one_or_more(config::integer(0, 23)))};
  }
  if (map.find("resampling") != nullptr)
    reading.resampling = enum_field<imagery::Resampling>(map, "resampling", kResamplings);
  return reading;
}

Value describe_source(const imagery::TrainedSource& source) {
  Value bands = Value::list();
  for (const imagery::BandChoice& band : source.bands) bands.items().push_back(describe_band_choice(band));
  Value map = Value::map({{"name", source.name},
                          {"reading", describe_reading(source.reading)},
                          {"bands", bands},
                          {"alpha", word_for(source.alpha, kAlphaUses)},
                          {"fills", source.fills},
                          {"mask_values", config::list_of(source.mask_values)},
                          {"mask_bits", config::list_of(source.mask_bits)}});
  if (source.mask_band) map["mask_band"] = describe_band_choice(*source.mask_band);
  if (source.nodata_value) {
    map["nodata_source"] = word_for(source.nodata_value->source, kNodataSources);
    map["nodata_value"] = source.nodata_value->value;
  }
  if (source.nodata_rule) map["nodata_rule"] = word_for(*source.nodata_rule, kNodataRules);
  return map;
}

imagery::TrainedSource read_source(const Value& map) {
  imagery::TrainedSource source{.name = field(map, "name", config::text()),
                                .reading = read_reading(part(map, "reading")),
                                .alpha = enum_field<imagery::Alpha>(map, "alpha", kAlphaUses),
                                .fills = field(map, "fills", config::boolean()),
                                .mask_values = field(map, "mask_values", config::one_or_more(config::integer())),
                                .mask_bits = field(map, "mask_bits", config::one_or_more(config::integer(0, 23)))};
  if (map.find("mask_band") != nullptr) source.mask_band = read_band_choice(map, "mask_band");
  const Value bands = part(map, "bands");
  for (const Value& band : bands.items())
    source.bands.push_back(read_band_choice(Value::map({{"bands", band}}), "bands"));
  if (map.find("nodata_source") != nullptr) {
    source.nodata_value = imagery::NodataValue{enum_field<NodataSource>(map, "nodata_source", kNodataSources),
                                               field(map, "nodata_value", config::number())};
  }
  if (map.find("nodata_rule") != nullptr)
    source.nodata_rule = enum_field<imagery::NodataRule>(map, "nodata_rule", kNodataRules);
  return source;
}

// For a description that does not say. Only STAC items then gave a band a common name and no units.
bool shows_listed_values(const InputDescription& inputs) {
  return std::ranges::any_of(inputs.read_bands(), [&](const InputBand& band) {
    const auto source =
        std::ranges::find(inputs.sources, band.name.substr(0, band.name.find('.')), &imagery::TrainedSource::name);
    const imagery::Reading& reading = source == inputs.sources.end() ? inputs.reading : source->reading;
    if (band.units == "radiance") return band.common_name.find("lwir") == std::string::npos;
    return band.units.empty() && !reading.offset && (!band.common_name.empty() || reading.scale);
  });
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
    if (!band.common_name.empty()) bands.items().back()["common_name"] = band.common_name;
    if (band.wavelength > 0) bands.items().back()["wavelength"] = band.wavelength;
    if (band.has_default_color) bands.items().back()["default_color"] = true;
    if (!band.units.empty()) bands.items().back()["units"] = band.units;
    if (inputs.steps.empty()) continue;
    bands.items().back()["mean_after_steps"] = band.mean_after_steps;
    bands.items().back()["deviation_after_steps"] = band.deviation_after_steps;
  }
  Value indices = Value::list();
  for (const imagery::BandIndex& index : inputs.indices) {
    indices.items().push_back(Value::map({{"name", index.name},
                                          {"first", describe_band_choice(index.first)},
                                          {"second", describe_band_choice(index.second)}}));
  }
  Value map = Value::map({{"file_bands", inputs.file_bands},
                          {"bands", bands},
                          {"indices", indices},
                          {"reading", describe_reading(inputs.reading)},
                          {"nodata_source", word_for(inputs.validity.nodata_value.source, kNodataSources)},
                          {"nodata_value", inputs.validity.nodata_value.value},
                          {"nodata_rule", word_for(inputs.validity.nodata_rule, kNodataRules)},
                          {"alpha", word_for(inputs.validity.alpha, kAlphaUses)},
                          {"fill", word_for(inputs.fill, kFills)},
                          {"raw_values", inputs.raw_values},
                          {"pixel_size", inputs.pixel_size},
                          {"standardized", inputs.standardised},
                          {"steps", describe_steps(inputs.steps)}});
  if (inputs.has_listed_values != shows_listed_values(inputs)) map["listed_values"] = inputs.has_listed_values;
  if (inputs.sources.empty()) return map;
  map["grid"] = inputs.grid;
  map["sources"] = Value::list();
  for (const imagery::TrainedSource& source : inputs.sources) map["sources"].items().push_back(describe_source(source));
  return map;
}

InputDescription read_inputs(const Value& map) {
  const auto band_number = config::integer(1, 65535);
  const auto number = config::number();
  InputDescription inputs;
  inputs.file_bands = static_cast<int>(field(map, "file_bands", config::integer(0, 65535)));
  inputs.steps = read_steps(part(map, "steps"));
  const Value bands = part(map, "bands");
  for (const Value& band : bands.items()) {
    inputs.bands.push_back(
        {.number = static_cast<int>(field(band, "number", band_number)),
         .name = field(band, "name", config::text()),
         .mean = field(band, "mean", number),
         .deviation = field(band, "deviation", config::number(config::kNotNegative)),
         .minimum = field(band, "minimum", number),
         .maximum = field(band, "maximum", number),
         .common_name = field_if_any(band, "common_name", config::text()).value_or(""),
         .units = field_if_any(band, "units", config::text()).value_or(""),
         .wavelength = field_if_any(band, "wavelength", config::number(config::kPositive)).value_or(0),
         .has_default_color = field_if_any(band, "default_color", config::boolean()).value_or(false)});
    if (inputs.steps.empty()) continue;
    inputs.bands.back().mean_after_steps = field(band, "mean_after_steps", number);
    inputs.bands.back().deviation_after_steps =
        field(band, "deviation_after_steps", config::number(config::kNotNegative));
  }
  const Value indices = part(map, "indices");
  for (const Value& index : indices.items()) {
    inputs.indices.push_back(
        {field(index, "name", config::text()), read_band_choice(index, "first"), read_band_choice(index, "second")});
  }
  inputs.reading = read_reading(part(map, "reading"));
  if (const Value* sources = map.find("sources")) {
    for (const Value& source : sources->items()) inputs.sources.push_back(read_source(source));
    inputs.grid = field(map, "grid", config::text());
  }
  if (inputs.bands.size() <= inputs.indices.size()) throw Error("its description has no bands");
  inputs.validity = {
      {enum_field<NodataSource>(map, "nodata_source", kNodataSources), field(map, "nodata_value", number)},
      enum_field<imagery::NodataRule>(map, "nodata_rule", kNodataRules),
      enum_field<imagery::Alpha>(map, "alpha", kAlphaUses)};
  inputs.fill = enum_field<Fill>(map, "fill", kFills);
  inputs.raw_values = field(map, "raw_values", config::boolean());
  inputs.has_listed_values =
      field_if_any(map, "listed_values", config::boolean()).value_or(shows_listed_values(inputs));
  inputs.pixel_size = field(map, "pixel_size", config::number(config::kNotNegative));
  inputs.standardised = field(map, "standardized", config::boolean());
  // Refuses steps that are for another number of bands.
  set_preprocessing(inputs.preprocessing(), inputs);
  return inputs;
}

}  // namespace delta::ml
