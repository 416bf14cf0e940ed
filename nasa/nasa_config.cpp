#include "nasa/nasa_config.h"

#include <algorithm>

#include "base/wording.h"
#include "config/component.h"
#include "config/yaml.h"
#include "formats/keras/flatten.h"
#include "formats/keras/outputs.h"
#include "ml/options/data_options.h"

namespace delta::ml::keras {
namespace {

using config::Value;
using Kind = OutputDescription::Kind;
using Rows = std::vector<std::vector<double>>;

imagery::ClassTable numbered_classes(int64_t count) {
  std::vector<imagery::ClassDeclaration> classes;
  for (int64_t value = 0; value < count; ++value) classes.push_back({.value = value});
  return imagery::make_class_table(classes);
}

const Value& target_of(const Value& mapping, const imagery::ClassTable& classes, size_t index) {
  if (index < mapping.items().size()) return mapping.items()[index];
  const Value& named = member(mapping, classes[index].name);
  return named.is_null() ? member(mapping, std::to_string(classes[index].value)) : named;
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

}  // namespace

NasaConfig::NasaConfig(const std::string& yaml) {
  try {
    const Value root = config::parse_yaml(yaml);
    if (const Value& classes = member(member(root, "dataset"), "classes"); !classes.is_null()) {
      classes_ = imagery::make_class_table(option::kClasses.read(classes));
      for (imagery::MapClass& each : classes_) each.label_color.reset();  // Its labels hold values, never colours.
    }
    if (const Value& loss = member(member(root, "train"), "loss"); !loss.is_null()) {
      const config::Component component = config::read_component(loss, "loss");
      loss_ = lower_case(component.name);
      loss_arguments_ = component.arguments;
    }
    if (const Value& size = member(member(root, "io"), "tile_size"); !size.is_null()) {
      const auto sides = config::integer_pair(1, 32768).read(size);
      tile_size_ = {sides[0], sides[1]};
    }
  } catch (const Error&) {
    is_unreadable_ = true;
  } catch (const config::Mismatch&) {
    is_unreadable_ = true;
  }
}

void NasaConfig::describe_output(const NetworkShape& shape, Model& model) const {
  const int64_t channels = shape.output_channels;
  const int64_t class_count = std::ssize(classes_);
  OutputDescription& output = model.output;
  model.is_output_unclear = is_unreadable_ && classes_.empty();
  // Several logits would be shared out by softmax, which is wrong for those of a binary loss.
  const bool suits_outputs = channels == 1 || loss_.find("categorical") != std::string::npos;
  output.logits = suits_outputs && member(loss_arguments_, "from_logits") == Value(true);
  output.targets = mapped_targets(member(loss_arguments_, "mapping"), classes_, channels);
  const bool is_like_input = channels == std::ssize(model.inputs.bands) && !shape.ends_in_softmax && !output.logits;
  const bool is_like_classes = channels == class_count || (channels == 1 && shape.ends_in_sigmoid);

  if (!output.targets.empty()) {
    output.kind = Kind::targets;
    model.classes = classes_;
  } else if (is_like_input && (compares_images(loss_) || !is_like_classes)) {
    output.kind = Kind::reconstruction;
  } else if (channels == 1) {
    output.kind = Kind::targets;
    output.targets = {{0}, {1}};
    model.classes = class_count == 2 ? classes_ : numbered_classes(2);
  } else {
    model.classes = class_count == channels ? classes_ : numbered_classes(channels);
  }
}

}  // namespace delta::ml::keras
