// Reads and writes the fields of a model's description. For this folder's sources only.
#pragma once

#include <fmt/core.h>

#include <algorithm>

#include "config/types.h"

namespace delta::ml::description {

template <class T>
T field(const config::Value& map, std::string_view key, const config::Type<T>& type) {
  const config::Value* found = map.find(key);
  try {
    if (found != nullptr) return type.read(*found);
  } catch (const config::Mismatch&) {
  }
  throw Error(fmt::format("its description lacks '{}' as {}", key, type.description.words));
}

inline config::Value part(const config::Value& map, std::string_view key) {
  return field(map, key, config::any("a map or list"));
}

template <class Enum>
config::Value word_for(Enum value, const std::vector<std::string>& words) {
  return words.at(static_cast<size_t>(value));
}

template <class Enum>
Enum enum_field(const config::Value& map, std::string_view key, const std::vector<std::string>& words) {
  return static_cast<Enum>(std::ranges::find(words, field(map, key, config::one_of(words))) - words.begin());
}

}  // namespace delta::ml::description
