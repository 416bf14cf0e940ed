#include "nasa/load_model.h"

#include "base/wording.h"
#include "config/component.h"
#include "config/yaml.h"
#include "formats/keras/outputs.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Value;
using Rows = std::vector<std::vector<double>>;

imagery::ClassTable numbered_classes(int64_t count) {
  std::vector<imagery::ClassDeclaration> classes;
  for (int64_t value = 0; value < count; ++value) classes.push_back({.value = value});
  return imagery::make_class_table(classes);
}

const Value& target_of(const Value& mapping, const imagery::ClassTable& classes, size_t index) {
  if (index < mapping.items().size()) return mapping.items()[index];
  const Value& named = mapping.at(classes[index].name);
  return named.is_null() ? mapping.at(std::to_string(classes[index].value)) : named;
}

// Empty unless the mapping fits the network.
Rows mapped_targets(const Value& mapping, const imagery::ClassTable& classes, int64_t channels) {
  Rows rows(classes.size());
  bool gives_any = false;
  for (size_t index = 0; index < classes.size(); ++index) {
    const Value& target = target_of(mapping, classes, index);
    if (target.is_numeric()) rows[index] = {target.number()};
    for (const Value& item : target.items()) rows[index].push_back(item.number());
    if (channels > 1 && target.kind() == Value::Kind::integer && target.integer() >= 0 && target.integer() < channels) {
      rows[index].assign(channels, 0);  // The number names an output.
      rows[index][target.integer()] = 1;
    }
    if (rows[index].empty()) continue;
    if (std::ssize(rows[index]) != channels) return {};
    gives_any = true;
  }
  return gives_any ? rows : Rows();
}

// The config that NASA DELTA stores with a model. It lacks the preprocessing, and does not say whether the model is an
// autoencoder. What it leaves open is guessed from the network.
struct StoredConfig {
  Extent tile_size{256, 256};
  imagery::ClassTable classes;
  std::string loss;  // in lower case
  Value loss_arguments;
  bool is_unreadable = false;  // in part or whole
};

StoredConfig read_stored_config(const std::string& yaml) {
  StoredConfig stored;
  try {
    const Value root = config::parse_yaml(yaml);
    if (const Value& classes = root.at("dataset").at("classes"); !classes.is_null()) {
      stored.classes = imagery::make_class_table(option::kClasses.read(classes));
      for (imagery::MapClass& each : stored.classes)
        each.label_color.reset();  // Its labels hold values, never colours.
    }
    if (const Value& loss = root.at("train").at("loss"); !loss.is_null()) {
      const config::Component component = config::read_component(loss, "loss");
      stored.loss = lower_case(component.name);
      stored.loss_arguments = component.arguments;
    }
    if (const Value& size = root.at("io").at("tile_size"); !size.is_null()) {
      const auto sides = config::integer_pair(1, 32768).read(size);
      stored.tile_size = {sides[0], sides[1]};
    }
  } catch (const Error&) {
    stored.is_unreadable = true;
  } catch (const config::Mismatch&) {
    stored.is_unreadable = true;
  }
  return stored;
}

void describe_output(const StoredConfig& stored, Model& model) {
  const NetworkShape shape = model.shape();
  const int64_t channels = shape.output_channels;
  const int64_t class_count = std::ssize(stored.classes);
  OutputDescription& output = model.output;
  model.is_output_unclear = stored.is_unreadable && stored.classes.empty();
  // Several logits would be shared out by softmax, which is wrong for those of a binary loss.
  const bool suits_outputs = channels == 1 || stored.loss.find("categorical") != std::string::npos;
  output.logits = suits_outputs && stored.loss_arguments.at("from_logits") == Value(true);
  output.targets = mapped_targets(stored.loss_arguments.at("mapping"), stored.classes, channels);
  const bool is_like_input = channels == std::ssize(model.inputs.bands) && !shape.ends_in_softmax && !output.logits;
  const bool is_like_classes = channels == class_count || (channels == 1 && shape.ends_in_sigmoid);

  if (!output.targets.empty()) {
    model.classes = stored.classes;
  } else if (is_like_input && (keras::compares_images(stored.loss) || !is_like_classes)) {
    output.task = reconstruction_task();
  } else if (channels == 1) {
    output.targets = {{0}, {1}};
    model.classes = class_count == 2 ? stored.classes : numbered_classes(2);
  } else {
    model.classes = class_count == channels ? stored.classes : numbered_classes(channels);
  }
}

}  // namespace

Model describe_keras_model(keras::Import import) {
  // NASA DELTA's checkpoints lack its config, but may have one of its losses.
  if (!import.attributes.contains(keras::kNasaConfigAttribute) && !import.loss.name.starts_with("mapped")) {
    return keras::describe_outputs(std::move(import));
  }
  const StoredConfig stored = read_stored_config(import.attributes[keras::kNasaConfigAttribute]);
  Model& model = import.model;
  model.tile_size = fitting_tile(model.network, input_bands(model.network), stored.tile_size);
  describe_output(stored, model);
  return std::move(model);
}

Model load_model(const std::filesystem::path& path) { return load_model(path, describe_keras_model); }

}  // namespace delta::ml
