// Components, such as layers, losses and optimizers, are written `Name` or `{Name: {arguments}}`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"

namespace delta::config {

struct Component {
  std::string name;
  Value arguments;  // null if there are none
  Location location;
};

// The items of a list, or any other value as the one item.
inline std::vector<Value> one_or_many(const Value& value) {
  return value.is_list() ? value.items() : std::vector{value};
}

// `what` names the kind for errors, as in "layer".
Component read_component(const Value& value, std::string_view what);

// The component's arguments, checked against their declarations.
Config read_arguments(const Component& component, const Schema& schema);

// Which of `names` the component has, in any case; an error with the nearest one otherwise.
size_t index_of(const Component& component, const std::vector<std::string>& names, std::string_view what);

// The entry of a registry whose `name` is the component's.
template <class Entry>
const Entry& look_up(const Component& component, const std::vector<Entry>& registry, std::string_view what) {
  std::vector<std::string> names;
  for (const Entry& entry : registry) names.push_back(entry.name);
  return registry[index_of(component, names, what)];
}

}  // namespace delta::config
