// An operation's attributes as text, such as `size=3,3 name=a%20b`. Listings print it, and passes compare it.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "delta/tensor/shape.h"

namespace delta {

class Attributes {
 public:
  Attributes(std::initializer_list<Attributes> parts = {});
  Attributes(std::string_view key, const std::string& word);
  Attributes(std::string_view key, std::span<const int64_t> numbers);
  Attributes(std::string_view key, std::span<const double> numbers);
  Attributes(std::string_view key, int64_t number) : Attributes(key, std::span(&number, 1)) {}
  Attributes(std::string_view key, double number) : Attributes(key, std::span(&number, 1)) {}
  Attributes(std::string_view key, bool value) : Attributes(key, std::string(value ? "yes" : "no")) {}
  Attributes(std::string_view key, Extent extent) : Attributes(key, std::array{extent.rows, extent.columns}) {}
  Attributes(std::string_view key, const TensorType& type)
      : Attributes{{key, to_string(type.dtype)}, {"shape", type.shape.sizes()}} {}
  // `names` are the enumeration's, in order.
  template <class Enum>
  Attributes(std::string_view key, Enum value, std::initializer_list<const char*> names)
      : Attributes(key, std::string(names.begin()[static_cast<size_t>(value)])) {}

  void operator+=(const Attributes& more);
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace delta
