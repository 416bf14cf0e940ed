#include "delta/graph/attributes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"

namespace delta {
namespace {

[[noreturn]] void fail_to_read(std::string_view key) {
  throw Error(fmt::format("cannot read the attribute '{}'", key), "write the graph again with this version of delta");
}

std::string escaped(std::string_view text) {
  std::string word;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    word += code <= ' ' || letter == '%' ? fmt::format("%{:02X}", code) : std::string(1, letter);
  }
  return word;
}

std::string unescaped(std::string_view word) {
  std::string text;
  for (size_t i = 0; i < word.size(); ++i) {
    auto code = static_cast<unsigned char>(word[i]);
    if (code == '%' && i + 2 < word.size()) {
      std::from_chars(&word[i + 1], &word[i + 1] + 2, code, 16);
      i += 2;
    }
    text += static_cast<char>(code);
  }
  return text;
}

}  // namespace

std::string Attributes::exchange(std::string_view key, std::string word) {
  if (!reading_) {
    text_ += fmt::format("{}{}={}", text_.empty() ? "" : " ", key, word);
    return word;
  }
  if (!unread().starts_with(fmt::format("{}=", key))) fail_to_read(key);
  const size_t start = position_ + key.size() + 1;
  const size_t end = std::min(text_.find(' ', start), text_.size());
  position_ = std::min(end + 1, text_.size());
  return text_.substr(start, end - start);
}

template <class Number>
void Attributes::numbers(std::string_view key, std::vector<Number>& values) {
  std::string word;
  for (const Number value : values) word += fmt::format("{}{}", word.empty() ? "" : ",", value);
  word = exchange(key, word);
  if (!reading_) return;
  values.clear();
  for (size_t start = 0; start < word.size();) {
    const size_t end = std::min(word.find(',', start), word.size());
    const auto [stop, problem] = std::from_chars(&word[start], &word[end], values.emplace_back());
    if (problem != std::errc() || stop != &word[end]) fail_to_read(key);
    start = end + 1;
  }
}

template <class Number>
void Attributes::number(std::string_view key, Number& value) {
  std::vector<Number> values{value};
  numbers(key, values);
  if (values.size() != 1) fail_to_read(key);
  value = values[0];
}

size_t Attributes::choice(std::string_view key, size_t index, std::span<const std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), exchange(key, std::string(names[index])));
  if (found == names.end()) fail_to_read(key);
  return found - names.begin();
}

void Attributes::operator()(std::string_view key, bool& value) {
  (*this)(key, value, std::array<std::string_view, 2>{"no", "yes"});
}

void Attributes::operator()(std::string_view key, int64_t& value) { number(key, value); }
void Attributes::operator()(std::string_view key, double& value) { number(key, value); }
void Attributes::operator()(std::string_view key, std::vector<int64_t>& values) { numbers(key, values); }
void Attributes::operator()(std::string_view key, std::vector<double>& values) { numbers(key, values); }

void Attributes::operator()(std::string_view key, std::string& value) {
  value = unescaped(exchange(key, escaped(value)));
}

void Attributes::operator()(std::string_view key, Extent& value) {
  std::vector<int64_t> pair{value.rows, value.columns};
  numbers(key, pair);
  if (pair.size() != 2) fail_to_read(key);
  value = {pair[0], pair[1]};
}

void Attributes::operator()(std::string_view key, Shape& value) {
  std::vector<int64_t> sizes(value.sizes().begin(), value.sizes().end());
  numbers(key, sizes);
  if (sizes.size() > Shape::kMaxRank) fail_to_read(key);
  value = Shape(sizes);
}

void Attributes::operator()(std::string_view key, TensorType& value) {
  (*this)(key, value.dtype, kDTypeNames);
  (*this)("shape", value.shape);
}

}  // namespace delta
