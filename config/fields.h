// Turns structs into values and back from one table of their fields, for JSON that the program itself has written.
// Reading never fails: what is absent or of another kind becomes zero or empty.
#pragma once

#include <cmath>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/collect.h"
#include "config/json.h"

namespace delta::config::fields {

template <class T>
struct Codec {
  std::function<Value(const T&)> write;
  std::function<T(const Value&)> read;
};

// For a bool, an integer, a double, a string or a Value.
template <class T>
Codec<T> plain() {
  if constexpr (std::is_same_v<T, double>) {
    // JSON has no infinity or NaN, so those are written as text.
    return {[](double number) { return std::isfinite(number) ? Value(number) : Value(std::to_string(number)); },
            [](const Value& value) {
              return value.is_text() ? std::strtod(value.text().c_str(), nullptr) : value.number();
            }};
  } else if constexpr (std::is_integral_v<T>) {
    return {std::identity(), &Value::integer};
  } else if constexpr (std::is_same_v<T, std::string>) {
    return {std::identity(), &Value::text};
  } else {
    return {std::identity(), std::identity()};
  }
}

template <class T>
Codec<std::optional<T>> nullable(Codec<T> inner = plain<T>()) {
  return {[=](const std::optional<T>& given) { return given ? inner.write(*given) : Value(); },
          [=](const Value& value) { return value.is_null() ? std::nullopt : std::optional(inner.read(value)); }};
}

template <class T>
Codec<std::vector<T>> many(Codec<T> inner = plain<T>()) {
  return {[=](const std::vector<T>& items) { return list_of(items, inner.write); },
          [=](const Value& list) { return collect(list.items(), inner.read); }};
}

template <class Owner>
struct Field {
  template <class T>
  Field(const char* name, T Owner::*member, Codec<T> codec = plain<T>())
      : key(name),
        write([=](const Owner& owner) { return codec.write(owner.*member); }),
        read([=](const Value& value, Owner& owner) { owner.*member = codec.read(value); }) {}

  const char* key;
  std::function<Value(const Owner&)> write;
  std::function<void(const Value&, Owner&)> read;
};

// A map with the table's keys, in its order.
template <class Owner>
Codec<Owner> object(std::vector<Field<Owner>> table) {
  return {[=](const Owner& owner) {
            Value map = Value::map();
            for (const Field<Owner>& field : table) map[field.key] = field.write(owner);
            return map;
          },
          [=](const Value& map) {
            Owner owner;
            for (const Field<Owner>& field : table) field.read(map.at(field.key), owner);
            return owner;
          }};
}

}  // namespace delta::config::fields
