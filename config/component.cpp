#include "config/component.h"

#include <fmt/core.h>

#include "base/wording.h"

namespace delta::config {

Component read_component(const Value& value, std::string_view what) {
  if (value.is_text()) return {value.text(), {}, value.location()};
  if (value.is_map() && value.members().size() == 1) {
    const Member& only = value.members()[0];
    return {only.key, only.value, only.value.location()};
  }
  const bool has_several = value.members().size() > 1;
  throw value.location().error(
      fmt::format("each {} is written 'Name' or 'Name: {{arguments}}', but this is {}", what, value.describe()),
      has_several ? fmt::format("if '{}' is an argument of '{}', indent it further", value.members()[1].key,
                                value.members()[0].key)
                  : "");
}

Config read_arguments(const Component& component, const Schema& schema) {
  Config arguments(schema, component.name);
  arguments.apply(component.arguments);
  arguments.check_required(component.location);
  return arguments;
}

size_t index_of(const Component& component, const std::vector<std::string>& names, std::string_view what) {
  for (size_t index = 0; index < names.size(); ++index) {
    if (lower_case(names[index]) == lower_case(component.name)) return index;
  }
  throw component.location.error(fmt::format("unknown {} '{}'", what, component.name),
                                 suggest_name(component.name, names));
}

}  // namespace delta::config
