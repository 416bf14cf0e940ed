// The types that an option can have: what each accepts, within which limits, and the plain value that it gives.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "config/value.h"

namespace delta::config {

// A value of the wrong type or outside its limits. Whoever knows the option's key completes the message.
struct Mismatch {
  Value got;
  std::string hint;
  // What was expected, where that is narrower than the option's type.
  std::string expected;
};

// Gives the JSON Schema of a type's values.
using JsonShape = std::function<Value()>;
// The schema that is written in `yaml`.
JsonShape shape(std::string yaml);
JsonShape one_or_more(JsonShape item);

struct TypeDescription {
  // Completes "must be ...".
  std::string words;
  // Empty for any value.
  JsonShape shape;
  bool holds_paths = false;

  Value shape_or_any() const { return shape ? shape() : Value::map(); }
};

template <class T>
struct Type {
  TypeDescription description;
  // Throws Mismatch, or an Error that names its own place.
  std::function<T(const Value&)> read;

  // Reads a part of a larger value.
  T part(const Value& value) const {
    try {
      return read(value);
    } catch (Mismatch& mismatch) {
      if (mismatch.expected.empty()) mismatch.expected = description.words;
      throw;
    }
  }
};

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// Finite numbers between two ends, which are included unless said otherwise.
struct Range {
  double low = -kUnbounded;
  double high = kUnbounded;
  bool excludes_low = false;
  bool excludes_high = false;
};

inline constexpr Range kPositive{.low = 0, .excludes_low = true};
inline constexpr Range kNotNegative{.low = 0};
inline constexpr Range kBelowOne{.low = 0, .high = 1, .excludes_high = true};
inline constexpr Range kZeroToOne{.low = 0, .high = 1};

Type<bool> boolean();
Type<int64_t> integer(int64_t low = INT64_MIN, int64_t high = INT64_MAX);
Type<double> number(Range range = {});
Type<std::string> text();
// Matches in any case, and gives the declared spelling.
Type<std::string> one_of(std::vector<std::string> words);
// One whole number for both, or a list of two.
Type<std::array<int64_t, 2>> integer_pair(int64_t low, int64_t high);
// "90s", "5m", "1h30m" or a number of seconds. Gives seconds.
Type<double> duration();
// "512MB", "2GiB" or a number of megabytes. Gives bytes.
Type<int64_t> byte_size();
// '#2e8b57', 0x2e8b57 or [46, 139, 87]. Gives 0xRRGGBB.
Type<uint32_t> color();
// Relative to the file that names it. URLs stay as they are.
Type<std::string> path();
// Any value, for a reader that needs more than the value to judge it.
Type<Value> any(std::string words);
Type<Value> any_map(std::string words);

// A list, or one item that stands for a list of itself.
template <class T>
Type<std::vector<T>> one_or_more(Type<T> item) {
  TypeDescription description = item.description;
  description.words += ", or a list of them";
  if (description.shape) description.shape = one_or_more(description.shape);
  return {description, [item](const Value& value) {
            if (!value.is_list()) return std::vector<T>{item.read(value)};
            std::vector<T> items;
            for (const Value& each : value.items()) items.push_back(item.read(each));
            return items;
          }};
}

// A word that stands for one of an enumeration's values.
template <class Enum>
Type<Enum> named(std::vector<std::pair<std::string, Enum>> names) {
  std::vector<std::string> words;
  for (const auto& name : names) words.push_back(name.first);
  const Type<std::string> word = one_of(words);
  return {word.description, [names, word](const Value& value) {
            const std::string chosen = word.read(value);
            size_t index = 0;
            while (names[index].first != chosen) ++index;
            return names[index].second;
          }};
}

}  // namespace delta::config
