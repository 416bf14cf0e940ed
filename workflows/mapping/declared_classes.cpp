#include "workflows/mapping/declared_classes.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/collect.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/rasters/class_colors.h"
#include "imagery/rasters/color_conventions.h"
#include "imagery/vectors/field_values.h"
#include "ml/model/output_meaning.h"
#include "ml/options/data_options.h"

namespace delta::ml {
namespace {

using imagery::ClassDeclaration;
using imagery::ClassTable;
using imagery::MapClass;

constexpr size_t kMostClassesListed = 12;

std::string abridged_list(std::vector<std::string> items) {
  if (items.size() > kMostClassesListed) {
    items.resize(kMostClassesListed);
    items.emplace_back("...");
  }
  return join(items);
}

Error contradiction(const config::Config& config, const ClassTable& own, const std::string& fault) {
  const auto entry = [](const MapClass& each) { return fmt::format("{}: {}", each.value, each.name); };
  return config.error(option::kClasses, "dataset.classes is not what the model was trained with: " + fault,
                      fmt::format("list each of the model's classes under its value ({}), or remove the key",
                                  abridged_list(collect(own, entry))));
}

// The ground outside the features, or where all outputs are low, need not be listed.
bool is_implied(const Model& model, size_t index) {
  const auto is_zero = [](double target) { return target == 0; };
  if (is_multilabel(model)) return std::ranges::all_of(model.output.targets[index], is_zero);
  return model.classes[index].name == "background";
}

// For each of the model's classes, its entry in the config.
std::vector<ClassDeclaration> in_model_order(const config::Config& config,
                                             const std::vector<ClassDeclaration>& declared, const ClassTable& own,
                                             const Model& model) {
  std::map<int64_t, ClassDeclaration> by_value;
  for (const ClassDeclaration& each : declared) by_value.emplace(each.value, each);
  std::vector<ClassDeclaration> entries;
  std::vector<std::string> lacking;
  for (size_t index = 0; index < own.size(); ++index) {
    const auto found = by_value.extract(own[index].value);
    entries.push_back(found ? found.mapped() : ClassDeclaration{.value = own[index].value});
    if (!found && !is_implied(model, index)) lacking.push_back(std::to_string(own[index].value));
  }
  if (!by_value.empty())
    throw contradiction(config, own, fmt::format("the model has no class {}", by_value.begin()->first));
  if (!lacking.empty()) throw contradiction(config, own, "it leaves out " + abridged_list(lacking));
  return entries;
}

// Such a config numbers the classes otherwise, and would have the map call water forest.
void check_not_mixed_up(const config::Config& config, const ClassTable& own, const MapClass& renamed,
                        const ClassDeclaration& entry) {
  const std::u32string name = imagery::folded_name(entry.name);
  if (name == imagery::folded_name(renamed.name)) return;
  const std::optional<imagery::Color> in_labels = entry.label_color ? entry.label_color : entry.color;
  for (const MapClass& other : own) {
    if (other.value == entry.value) continue;
    if (imagery::folded_name(other.name) == name) {
      throw contradiction(
          config, own,
          fmt::format("it calls class {} '{}', which is the model's class {}", entry.value, entry.name, other.value));
    }
    if (in_labels && other.label_color == in_labels) {
      throw contradiction(config, own,
                          fmt::format("it gives class {} the colour {}, which the model's class {} had in the labels",
                                      entry.value, imagery::format_color(*in_labels), other.value));
    }
  }
}

// A model's file does not say which colours delta chose, but choosing again gives the same.
void mark_default_colors(ClassTable& classes) {
  ClassTable chosen = classes;
  for (MapClass& each : chosen) each.has_default_color = true;
  imagery::choose_colors(chosen);
  for (size_t index = 0; index < classes.size(); ++index) {
    MapClass& each = classes[index];
    each.has_default_color = each.has_default_color || each.color == chosen[index].color;
  }
}

// A long code stays in front of the name, since labels are matched by it.
std::string name_with_code(const std::string& name, const MapClass& stored, bool is_named_by_codes) {
  const std::string code = stored.name.substr(0, stored.name.find(' '));
  return !is_named_by_codes || name == code || name.starts_with(code + " ") ? name : code + " " + name;
}

void rename_class(MapClass& each, const std::string& name) {
  // A translation of "grass" is still green.
  if (imagery::color_convention_for(each.name) && !imagery::color_convention_for(name)) each.has_default_color = false;
  if (each.trained_name.empty()) each.trained_name = each.name;
  if (each.trained_name == name) each.trained_name.clear();
  each.name = name;
}

}  // namespace

void apply_declared_classes(const config::Config& config, Model& model) {
  const auto declared = config.find(option::kClasses);
  if (!declared || model.classes.empty()) return;
  imagery::make_class_table(*declared);  // refuses repeated values and names
  const bool has_long_values =
      std::ranges::any_of(*declared, [](const ClassDeclaration& each) { return !std::in_range<int32_t>(each.value); });
  const ClassTable own = has_long_values ? imagery::with_label_values(model.classes) : model.classes;
  const std::vector<ClassDeclaration> entries = in_model_order(config, *declared, own, model);
  const bool has_codes = imagery::is_named_by_codes(model.classes);

  ClassTable classes = model.classes;
  mark_default_colors(classes);
  std::vector<std::string> renamings;
  for (size_t index = 0; index < classes.size(); ++index) {
    MapClass& each = classes[index];
    const ClassDeclaration& entry = entries[index];
    const std::string name = entry.name.empty() ? each.name : name_with_code(entry.name, each, has_codes);
    if (name != each.name) {
      check_not_mixed_up(config, own, own[index], entry);
      renamings.push_back(fmt::format("'{}' is called '{}'", each.name, name));
      rename_class(each, name);
    }
    each.color = entry.color.value_or(each.color);
    each.has_default_color = each.has_default_color && !entry.color;
    if (entry.label_color) each.label_color = entry.label_color;
  }
  if (classes == model.classes) return;
  imagery::choose_colors(classes);
  for (size_t index = 0; index < classes.size(); ++index)
    classes[index].has_default_color = classes[index].has_default_color && model.classes[index].has_default_color;
  model.classes = std::move(classes);
  if (!renamings.empty()) log::note(fmt::format("The model's {} [{}]", abridged_list(renamings), option::kClasses.key));
}

}  // namespace delta::ml
