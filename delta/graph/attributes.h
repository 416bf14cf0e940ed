// An operation lists its attributes once, to this class. Printing, structural comparison and reading a graph back all
// come from that list.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "delta/tensor/shape.h"

namespace delta {

class Attributes {
 public:
  // Collects what it is shown as text: `size=3,3 name=a%20b`.
  Attributes() = default;
  // Sets what it is shown from such text.
  explicit Attributes(std::string text) : text_(std::move(text)), reading_(true) {}

  void operator()(std::string_view key, bool& value);
  void operator()(std::string_view key, int64_t& value);
  void operator()(std::string_view key, double& value);
  void operator()(std::string_view key, std::string& value);
  void operator()(std::string_view key, Extent& value);
  void operator()(std::string_view key, Shape& value);
  void operator()(std::string_view key, TensorType& value);
  void operator()(std::string_view key, std::vector<int64_t>& values);
  void operator()(std::string_view key, std::vector<double>& values);

  // `names` are the enumeration's, in order.
  template <class Enum>
  void operator()(std::string_view key, Enum& value, std::span<const std::string_view> names) {
    value = static_cast<Enum>(choice(key, static_cast<size_t>(value), names));
  }

  const std::string& text() const { return text_; }
  std::string_view unread() const { return std::string_view(text_).substr(position_); }

 private:
  // Writes `word` and gives it back, or gives the word that is read.
  std::string exchange(std::string_view key, std::string word);
  size_t choice(std::string_view key, size_t index, std::span<const std::string_view> names);
  template <class Number>
  void numbers(std::string_view key, std::vector<Number>& values);
  template <class Number>
  void number(std::string_view key, Number& value);

  std::string text_;
  size_t position_ = 0;
  bool reading_ = false;
};

}  // namespace delta
