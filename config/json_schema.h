// Describes declared options as JSON Schema (draft 7), from which editors give completion and mark mistakes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/schema.h"

namespace delta::config {

// A whole document. `shapes` replaces those of the options with these keys, and may refer to `definitions`.
Value json_schema(const Schema& schema, const std::map<std::string, Value>& shapes, Value definitions);

Value schema_reference(const std::string& definition);

// For `Name` or `{Name: {arguments}}`. In an open one, other names are allowed, and any argument may be a word.
enum class Openness { closed, open };
Value component_shape(const std::vector<NamedSchema>& kinds, Openness openness = Openness::closed);

// The components of a registry whose entries have a `name` and `arguments`.
template <class Entry>
std::vector<NamedSchema> named_schemas(const std::vector<Entry>& registry) {
  std::vector<NamedSchema> kinds;
  for (const Entry& entry : registry) kinds.push_back({entry.name, entry.arguments});
  return kinds;
}

}  // namespace delta::config
