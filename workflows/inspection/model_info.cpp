// What is said of one model.
#include <fmt/core.h>

#include "base/wording.h"
#include "config/yaml.h"
#include "formats/keras/keras_file.h"
#include "formats/model_file.h"
#include "formats/native/description.h"
#include "workflows/inspection/info.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using Json = config::Value;

std::string format_of(const fs::path& path) {
  if (keras::is_saved_model(path)) return "SavedModel";
  if (names_onnx(path)) return "onnx";
  return !fs::is_directory(path) && keras::is_hdf5(path) ? "h5" : "delta";
}

std::string tiling_text(const Model& model, const NetworkShape& shape) {
  const std::string tile = to_string(model.tile_size) + " pixels";
  if (chunk_size(model.network)) return fmt::format("chunks of {}, each giving {}", tile, to_string(shape.output));
  if (!shape.footprint.is_local)
    return fmt::format("blended from tiles of {}, as the network needs all of its input", tile);
  const Extent margin = shape.footprint.shrink / 2;
  if (margin == Extent{}) return "seamless, at any size";
  return fmt::format("seamless, but for a margin of {} and {}", count_of(margin.rows, "row"),
                     count_of(margin.columns, "column"));
}

std::string nodata_text(const imagery::ValidityRules& rules) {
  using Source = imagery::NodataValue::Source;
  if (rules.nodata_value.source == Source::none) return "none";
  return fmt::format("{}, in {}",
                     rules.nodata_value.source == Source::file ? "each file's own value"
                                                               : fmt::format("{:g}", rules.nodata_value.value),
                     rules.nodata_rule == imagery::NodataRule::all ? "all bands" : "any band");
}

std::string output_text(const Model& model, const NetworkShape& shape) {
  if (!model.output.task->has_classes) return model.output.task->description();
  if (model.is_output_unclear)
    return count_of(shape.output_channels, "output") + ", whose meaning a config must give [dataset.model_output]";
  const std::string classes = count_of(std::ssize(model.classes), "class", "classes");
  return model.output.scores_classes()
             ? classes
             : fmt::format("{}, by the target nearest to its {}", classes, count_of(shape.output_channels, "output"));
}

std::string band_table(const InputDescription& inputs) {
  TableRows rows{{"band", "name", "mean", "deviation", "minimum", "maximum"}};
  const auto number = [](double value) { return fmt::format("{:.5g}", value); };
  for (const InputBand& band : inputs.bands) {
    rows.push_back({std::to_string(band.number), band.name.empty() ? "-" : band.name, number(band.mean),
                    number(band.deviation), number(band.minimum), number(band.maximum)});
  }
  return lay_out_table(rows, 2);
}

std::string class_table(const Model& model) {
  const bool has_targets = !model.output.targets.empty();
  TableRows rows{{"value", "class", "colour", has_targets ? "target" : ""}};
  for (size_t index = 0; index < model.classes.size(); ++index) {
    const imagery::MapClass& each = model.classes[index];
    rows.push_back({std::to_string(each.value), each.name, imagery::format_color(each.color)});
    if (!has_targets) continue;
    const std::vector<double>& target = model.output.targets[index];
    rows.back().push_back(target.empty() ? "never given" : config::to_yaml_line(config::list_of(target)));
  }
  return lay_out_table(rows, 4);
}

}  // namespace

std::string report_text(const StoredModel& stored) {
  const auto& [path, model] = stored;
  const NetworkShape shape = model.shape();
  const InputDescription& inputs = model.inputs;
  NamedTexts facts;
  facts.emplace_back("network", fmt::format("{}, {}", count_of(std::ssize(model.network.layers), "layer"),
                                            count_of(shape.parameters(), "parameter")));
  const std::string bands = count_of(std::ssize(inputs.bands), "band");
  facts.emplace_back("takes", inputs.file_bands > std::ssize(inputs.bands)
                                  ? fmt::format("{} of the files' {}", bands, inputs.file_bands)
                                  : bands);
  facts.emplace_back("gives", output_text(model, shape));
  facts.emplace_back("maps", tiling_text(model, shape));
  if (model.is_foreign) {
    const std::optional<Preprocessing> stated = stated_preprocessing(model);
    facts.emplace_back("preprocessing", stated ? describe(*stated)
                                               : "not stored, as the model is from another program; a config gives it");
  } else {
    facts.emplace_back("preprocessing", describe(inputs.preprocessing()));
    facts.emplace_back("nodata", nodata_text(inputs.validity));
    facts.emplace_back("trained on",
                       fmt::format("tiles of {} pixels{}", to_string(model.tile_size),
                                   inputs.pixel_size > 0 ? fmt::format(" of {:.3g} m", inputs.pixel_size) : ""));
  }
  std::string text =
      printable(fmt::format("{}: a model in the {} format\n", path.string(), format_of(path))) + lay_out_facts(facts);
  if (!model.is_foreign) text += "\n" + band_table(inputs);
  return model.classes.empty() ? text : text + "\n" + class_table(model);
}

Json report_fields(const StoredModel& stored) {
  const auto& [path, model] = stored;
  const NetworkShape shape = model.shape();
  Json fields = Json::map({{"kind", "model"},
                           {"path", path.string()},
                           {"format", format_of(path)},
                           {"parameters", shape.parameters()},
                           {"bands", static_cast<int64_t>(model.inputs.bands.size())},
                           {"seamless", shape.footprint.is_local}});
  const Json description = describe_model(model);
  for (const config::Member& part : description.members()) {
    if (part.key != "trained_ground") fields.members().push_back(part);
  }
  // What stands in for them is no fact about the model.
  if (model.is_foreign) fields["inputs"] = Json();
  return fields;
}

}  // namespace delta::ml
