// Each part of a description lists its fields once, for reading and for writing, in the order of the file.
#include "formats/native/description.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <variant>

#include "config/types.h"

namespace delta::ml {
namespace {

using config::Value;
using Words = std::vector<std::string>;

// Each list is in the order of its enumeration.
const Words kNodataSources = {"file", "none", "given"};
const Words kNodataRules = {"all", "any"};
const Words kAlphaUses = {"auto", "mask", "data"};
const Words kResamplings = {"nearest", "bilinear", "cubic", "average"};
const Words kFills = {"mean", "nodata"};
// The kind of output whose classes have targets. The other kinds are the tasks' names.
constexpr const char* kTargetsKind = "targets";

template <class T>
Value value_of(const T& member) {
  if constexpr (requires { member.has_value(); }) {
    return value_of(*member);
  } else if constexpr (std::is_convertible_v<T, Value>) {
    return member;
  } else if constexpr (std::is_same_v<T, imagery::BandChoice>) {
    return std::visit([](const auto& each) { return Value(each); }, member);
  } else {
    Value list = Value::list();
    for (const auto& item : member) list.items().push_back(value_of(item));
    return list;
  }
}

template <class T>
T& made_present(std::optional<T>& member) {
  return member ? *member : member.emplace();
}

template <class T>
T read_field(const Value& map, std::string_view key, const config::Type<T>& type) {
  try {
    if (const Value* found = map.find(key)) return type.read(*found);
  } catch (const config::Mismatch&) {
    // The error below says what is needed.
  }
  throw Error(fmt::format("its description lacks '{}' as {}", key, type.description.words));
}

Value read_part(const Value& map, std::string_view key) { return read_field(map, key, config::any("a map or list")); }

// Reads members from a map if it has a `source`, and otherwise writes them to one.
struct Fields {
  const Value* source = nullptr;
  Value written = Value::map();

  // Whether the map has that key, or is to have it.
  bool has(const char* key, bool is_wanted) const {
    return source != nullptr ? source->find(key) != nullptr : is_wanted;
  }

  template <class Member, class T>
  void spelt(const char* key, Member& member, const config::Type<T>& type, Value spelling) {
    if (source == nullptr) written[key] = std::move(spelling);
    if (source != nullptr) member = static_cast<Member>(read_field(*source, key, type));
  }
  template <class Member, class T>
  void required(const char* key, Member& member, const config::Type<T>& type) {
    spelt(key, member, type, source != nullptr ? Value() : value_of(member));
  }
  // It is left out where it is unset, empty, zero or false.
  template <class Member, class T>
  void optional(const char* key, Member& member, const config::Type<T>& type) {
    if (has(key, member != Member())) required(key, member, type);
  }
  template <class Enum>
  void word(const char* key, Enum& member, const Words& words) {
    std::string text = words.at(static_cast<size_t>(member));
    required(key, text, config::one_of(words));
    member = static_cast<Enum>(std::ranges::find(words, text) - words.begin());
  }

  // `list` is called with the Fields of the member's own map, and the member.
  template <class T, class List>
  void object(const char* key, T& member, List list) {
    const Value map = source != nullptr ? read_part(*source, key) : Value();
    written[key] = within(map, member, list);
  }
  template <class T, class List>
  void objects(const char* key, std::vector<T>& members, List list) {
    Value maps = source != nullptr ? read_part(*source, key) : Value::list(std::vector<Value>(members.size()));
    members.resize(maps.items().size());
    for (size_t index = 0; index < members.size(); ++index)
      maps.items()[index] = within(maps.items()[index], members[index], list);
    written[key] = std::move(maps);
  }

 private:
  template <class T, class List>
  Value within(const Value& map, T& member, List list) const {
    Fields inner{source != nullptr ? &map : nullptr};
    list(inner, member);
    return std::move(inner.written);
  }
};

config::Type<imagery::BandChoice> band_choice() {
  return {{"a band's number or name"}, [](const Value& band) -> imagery::BandChoice {
            if (band.is_text()) return band.text();
            return static_cast<int>(config::integer(1, 65535).read(band));
          }};
}

void step_fields(Fields& fields, imagery::PreprocessingStep& step) {
  fields.word("name", step.kind, imagery::preprocessing_step_names());
  fields.required("arguments", step.arguments, config::one_or_more(config::number()));
  if (fields.source != nullptr && !has_usable_arguments(step))
    throw Error("its description has a preprocessing step with wrong arguments");
}

void mask_fields(Fields& fields, std::vector<int64_t>& values, std::vector<int64_t>& bits) {
  fields.required("mask_values", values, config::one_or_more(config::integer()));
  fields.required("mask_bits", bits, config::one_or_more(config::integer(0, 23)));
}

void nodata_fields(Fields& fields, imagery::NodataValue& nodata) {
  fields.word("nodata_source", nodata.source, kNodataSources);
  fields.required("nodata_value", nodata.value, config::number());
}

void reading_fields(Fields& fields, imagery::Reading& reading) {
  fields.optional("band_names", reading.band_names, config::one_or_more(config::text()));
  fields.optional("subdatasets", reading.subdatasets, config::one_or_more(config::text()));
  fields.optional("scale", reading.scale, config::number(config::kPositive));
  fields.optional("offset", reading.offset, config::number());
  fields.optional("quality_mask", reading.quality_mask, config::boolean());
  if (fields.has("resampling", reading.resampling.has_value()))
    fields.word("resampling", made_present(reading.resampling), kResamplings);
  if (fields.has("mask_band", reading.mask && reading.mask->band)) {
    imagery::MaskBand& mask = made_present(reading.mask);
    fields.required("mask_band", mask.band, band_choice());
    mask_fields(fields, mask.values, mask.bits);
  }
  fields.optional("expand_palette", reading.expand_palette, config::boolean());
  if (fields.has("pixel_size", reading.pixel_size > 0))
    fields.required("pixel_size", reading.pixel_size, config::number(config::kPositive));
}

void source_fields(Fields& fields, imagery::TrainedSource& source) {
  fields.required("name", source.name, config::text());
  fields.object("reading", source.reading, reading_fields);
  fields.required("bands", source.bands, config::one_or_more(band_choice()));
  fields.word("alpha", source.alpha, kAlphaUses);
  fields.required("fills", source.fills, config::boolean());
  mask_fields(fields, source.mask_values, source.mask_bits);
  fields.optional("mask_band", source.mask_band, band_choice());
  if (fields.has("nodata_source", source.nodata_value.has_value()))
    nodata_fields(fields, made_present(source.nodata_value));
  if (fields.has("nodata_rule", source.nodata_rule.has_value()))
    fields.word("nodata_rule", made_present(source.nodata_rule), kNodataRules);
}

void band_fields(Fields& fields, InputBand& band, bool has_steps) {
  fields.required("number", band.number, config::integer(1, 65535));
  fields.required("name", band.name, config::text());
  fields.required("mean", band.mean, config::number());
  fields.required("deviation", band.deviation, config::number(config::kNotNegative));
  fields.required("minimum", band.minimum, config::number());
  fields.required("maximum", band.maximum, config::number());
  fields.optional("common_name", band.common_name, config::text());
  if (fields.has("wavelength", band.wavelength > 0))
    fields.required("wavelength", band.wavelength, config::number(config::kPositive));
  fields.optional("default_color", band.has_default_color, config::boolean());
  fields.optional("units", band.units, config::text());
  if (!has_steps) return;
  fields.required("mean_after_steps", band.mean_after_steps, config::number());
  fields.required("deviation_after_steps", band.deviation_after_steps, config::number(config::kNotNegative));
}

void index_fields(Fields& fields, imagery::BandIndex& index) {
  fields.required("name", index.name, config::text());
  fields.required("first", index.first, band_choice());
  fields.required("second", index.second, band_choice());
}

void cluster_fields(Fields& fields, PixelCluster& cluster, size_t dimensions) {
  fields.required("mean", cluster.mean, config::one_or_more(config::number()));
  fields.required("root", cluster.root, config::one_or_more(config::number()));
  bool fits = cluster.mean.size() == dimensions && cluster.root.size() == dimensions * (dimensions + 1) / 2;
  for (size_t row = 1; fits && row <= dimensions; ++row) fits = cluster.root[row * (row + 1) / 2 - 1] > 0;
  if (!fits) throw Error("its description of the training imagery has a cluster that is no Gaussian of its bands");
}

void seen_fields(Fields& fields, SeenPixels& seen, size_t bands) {
  fields.required("center", seen.centre, config::one_or_more(config::number()));
  fields.required("gains", seen.gains, config::one_or_more(config::number(config::kNotNegative)));
  fields.optional("axes", seen.axes, config::one_or_more(config::one_or_more(config::number())));
  const auto fits = [&](const std::vector<double>& numbers) { return numbers.size() == bands; };
  if (!fits(seen.centre) || !fits(seen.gains) || !std::ranges::all_of(seen.axes, fits) || seen.axes.size() >= bands)
    throw Error("its description of the training imagery is for another number of bands");
  fields.objects("clusters", seen.clusters,
                 [&](Fields& own, PixelCluster& cluster) { cluster_fields(own, cluster, seen.dimensions()); });
  if (seen.clusters.empty()) throw Error("its description of the training imagery has no clusters");
  fields.required("limit", seen.limit, config::number(config::kPositive));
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

void input_fields(Fields& fields, InputDescription& inputs) {
  const bool reads = fields.source != nullptr;
  const bool has_steps = reads ? !read_part(*fields.source, "steps").items().empty() : !inputs.steps.empty();
  fields.required("file_bands", inputs.file_bands, config::integer(0, 65535));
  fields.objects("bands", inputs.bands, [&](Fields& own, InputBand& band) { band_fields(own, band, has_steps); });
  fields.objects("indices", inputs.indices, index_fields);
  if (reads && inputs.bands.size() <= inputs.indices.size()) throw Error("its description has no bands");
  fields.object("reading", inputs.reading, reading_fields);
  nodata_fields(fields, inputs.validity.nodata_value);
  fields.word("nodata_rule", inputs.validity.nodata_rule, kNodataRules);
  fields.word("alpha", inputs.validity.alpha, kAlphaUses);
  fields.word("fill", inputs.fill, kFills);
  fields.required("raw_values", inputs.raw_values, config::boolean());
  fields.required("pixel_size", inputs.pixel_size, config::number(config::kNotNegative));
  fields.required("standardized", inputs.standardised, config::boolean());
  fields.objects("steps", inputs.steps, step_fields);
  const bool tells_listing = fields.has("listed_values", inputs.has_listed_values != shows_listed_values(inputs));
  if (tells_listing) fields.required("listed_values", inputs.has_listed_values, config::boolean());
  if (fields.has("sources", !inputs.sources.empty())) {
    fields.required("grid", inputs.grid, config::text());
    fields.objects("sources", inputs.sources, source_fields);
  }
  if (!tells_listing) inputs.has_listed_values = shows_listed_values(inputs);
  if (!fields.has("seen", inputs.seen.has_value())) return;
  fields.object("seen", made_present(inputs.seen),
                [&](Fields& own, SeenPixels& seen) { seen_fields(own, seen, inputs.bands.size()); });
}

void class_fields(Fields& fields, imagery::MapClass& each) {
  fields.required("value", each.value, config::integer(INT32_MIN, UINT32_MAX));
  fields.required("name", each.name, config::text());
  fields.optional("trained_name", each.trained_name, config::text());
  fields.spelt("color", each.color, config::color(), imagery::format_color(each.color));
  fields.required("weight", each.weight, config::number(config::kNotNegative));
  if (fields.has("label_color", each.label_color.has_value()))
    fields.spelt("label_color", each.label_color, config::color(), imagery::format_color(each.label_color.value_or(0)));
}

void output_fields(Fields& fields, Model& model) {
  OutputDescription& output = model.output;
  Words kinds;
  for (const TaskPtr& task : all_tasks()) kinds.push_back(task->name);
  kinds.insert(kinds.begin() + 1, kTargetsKind);
  std::string kind = output.targets.empty() ? output.task->name : kTargetsKind;
  fields.required("kind", kind, config::one_of(kinds));
  for (const TaskPtr& task : all_tasks()) {
    if (fields.source != nullptr && task->name == kind) output.task = task->restored(*fields.source);
  }
  fields.required("logits", output.logits, config::boolean());
  if (output.task->has_classes) fields.objects("classes", model.classes, class_fields);
  if (!output.task->stored().is_null()) fields.written[output.task->name] = output.task->stored();
  if (kind == kTargetsKind)
    fields.required("targets", output.targets, config::one_or_more(config::one_or_more(config::number())));
  if (fields.has("threshold", output.threshold != OutputDescription().threshold))
    fields.required("threshold", output.threshold, config::number());
  fields.optional("class_shares", output.class_shares, config::one_or_more(config::number(config::kZeroToOne)));
  fields.optional("unclear", model.is_output_unclear, config::boolean());
}

void model_fields(Fields& fields, Model& model) {
  fields.object("inputs", model.inputs, input_fields);
  fields.object("output", model, output_fields);
  if (fields.has("foreign", true)) fields.required("foreign", model.is_foreign, config::boolean());
  std::array tile = {model.tile_size.rows, model.tile_size.columns};
  fields.required("tile_size", tile, config::integer_pair(1, 65536));
  model.tile_size = {tile[0], tile[1]};
  if (fields.source != nullptr) model.network = read_layers(read_part(*fields.source, "layers"));
  if (fields.source == nullptr) fields.written["layers"] = layers_as_config(model.network);
  for (const auto& [key, maker] : {std::pair("from_onnx", Maker::onnx), std::pair("from_keras", Maker::keras)}) {
    bool is_its_maker = model.is_foreign && model.maker == maker;
    fields.optional(key, is_its_maker, config::boolean());
    if (is_its_maker) model.maker = maker;
  }
  std::string ground = as_text(model.trained_ground);
  fields.optional("trained_ground", ground, config::text());
  if (fields.source != nullptr) model.trained_ground = read_trained_ground(ground);
}

}  // namespace

Value describe_model(const Model& model) {
  Model without_weights{model.network, model.inputs,     model.classes, model.tile_size,         {},
                        model.output,  model.is_foreign, model.maker,   model.is_output_unclear, model.trained_ground};
  Fields fields;
  model_fields(fields, without_weights);
  return std::move(fields.written);
}

Model read_description(const Value& description) {
  Model model;
  Fields fields{&description};
  model_fields(fields, model);
  // Refuses steps that are for another number of bands.
  set_preprocessing(model.inputs.preprocessing(), model.inputs);
  if (model.output.task->has_classes && model.classes.empty()) throw Error("its description has no classes");
  if (std::ranges::adjacent_find(model.classes, std::greater_equal(), &imagery::MapClass::value) != model.classes.end())
    throw Error("its classes are not in order");
  return model;
}

}  // namespace delta::ml
