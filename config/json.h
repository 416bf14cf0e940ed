// JSON text to and from values.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/value.h"

namespace delta::config {

Value parse_json(std::string_view text);

// On one line unless `indent` is given. Keys keep their order, and numbers that are not finite become null.
std::string to_json(const Value& value, int indent = -1);

// For building what is to be printed as JSON.
template <class Range, class ToValue>
Value list_of(const Range& range, ToValue to_value) {
  Value list = Value::list();
  for (const auto& item : range) list.items().emplace_back(to_value(item));
  return list;
}
template <class T>
Value or_null(const std::optional<T>& value) {
  return value ? Value(*value) : Value();
}
inline Value or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

}  // namespace delta::config
