#include "imagery/rasters/classes.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "imagery/rasters/class_colors.h"

namespace delta::imagery {
namespace {

void check_declaration(const ClassDeclaration& declared, const ClassDeclaration& first) {
  if (declared.weight.has_value() != first.weight.has_value()) {
    throw Error(fmt::format("class {} has no weight, but others have", declared.weight ? first.value : declared.value),
                "give a weight to every class in dataset.classes, or to none");
  }
  if (declared.weight && !(*declared.weight >= 0 && std::isfinite(*declared.weight))) {
    throw Error(fmt::format("class {} has the weight {}", declared.value, *declared.weight), "use 0 or more");
  }
}

void check_distinct(const MapClass& first, const MapClass& second) {
  if (first.value == second.value) {
    throw Error(fmt::format("class {} is declared twice", first.value), "remove one from dataset.classes");
  }
  if (first.name == second.name) {
    throw Error(fmt::format("classes {} and {} are both named '{}'", first.value, second.value, first.name),
                "give each class in dataset.classes its own name");
  }
}

void move_codes_to_names(ClassTable& classes) {
  int64_t value = classes.front().value == 0 ? 0 : 1;
  for (MapClass& each : classes) {
    const std::string code = std::to_string(std::exchange(each.value, value++));
    each.name = each.name == code || each.name == "class " + code ? code : code + " " + each.name;
  }
}

std::optional<int64_t> code_opening(const std::string& name) {
  int64_t code = 0;
  const auto [end, fault] = std::from_chars(name.data(), name.data() + name.size(), code);
  return fault == std::errc() && (*end == '\0' || *end == ' ') ? std::optional(code) : std::nullopt;
}

}  // namespace

bool MapClass::operator==(const MapClass& other) const {
  const auto stored = [](const MapClass& each) {
    return std::tie(each.value, each.name, each.color, each.label_color, each.weight);
  };
  return stored(*this) == stored(other);
}

ClassTable make_class_table(std::vector<ClassDeclaration> declarations) {
  std::ranges::stable_sort(declarations, {}, &ClassDeclaration::value);
  ClassTable table;
  for (const ClassDeclaration& declared : declarations) {
    check_declaration(declared, declarations.front());
    MapClass entry{.value = declared.value,
                   .name = declared.name.empty() ? fmt::format("class {}", declared.value) : declared.name,
                   .color = declared.color.value_or(declared.label_color.value_or(0)),
                   .label_color = declared.label_color ? declared.label_color : declared.color,
                   .weight = declared.weight.value_or(1),
                   .has_default_color = !declared.color && !declared.label_color};
    for (const MapClass& earlier : table) check_distinct(earlier, entry);
    table.push_back(std::move(entry));
  }
  if (std::ranges::any_of(table, [](const MapClass& each) { return !std::in_range<int32_t>(each.value); }))
    move_codes_to_names(table);
  choose_colors(table);
  return table;
}

std::optional<int64_t> long_code_in(const std::string& name) {
  const std::optional<int64_t> code = code_opening(name);
  return code && !std::in_range<int32_t>(*code) ? code : std::nullopt;
}

bool has_name(const MapClass& entry) { return entry.name != fmt::format("class {}", entry.value); }

bool is_named_by_codes(const ClassTable& classes) {
  // The one class beside this background is named after its layer, which may be a timestamp.
  if (!classes.empty() && classes[0].value == 0 && classes[0].name == "background") return false;
  return std::ranges::any_of(classes, [](const MapClass& each) { return long_code_in(each.name).has_value(); });
}

ClassTable with_label_values(ClassTable classes) {
  if (!is_named_by_codes(classes)) return classes;
  for (MapClass& each : classes) {
    const std::optional<int64_t> code = code_opening(each.name);
    if (!code) continue;
    each.value = *code;
    for (std::string* name : {&each.name, &each.trained_name}) name->erase(0, name->find(' ') + 1);
  }
  return classes;
}

std::string format_color(Color color) { return fmt::format("#{:06x}", color); }

}  // namespace delta::imagery
