#include "delta/graph/attributes.h"

#include <fmt/ranges.h>

namespace delta {

Attributes::Attributes(std::initializer_list<Attributes> parts) {
  for (const Attributes& part : parts) *this += part;
}

Attributes::Attributes(std::string_view key, const std::string& word) : text_(fmt::format("{}=", key)) {
  for (const char letter : word) {
    const auto code = static_cast<unsigned char>(letter);
    text_ += code <= ' ' || letter == '%' ? fmt::format("%{:02X}", code) : std::string(1, letter);
  }
}

Attributes::Attributes(std::string_view key, std::span<const int64_t> numbers)
    : text_(fmt::format("{}={}", key, fmt::join(numbers, ","))) {}

Attributes::Attributes(std::string_view key, std::span<const double> numbers)
    : text_(fmt::format("{}={}", key, fmt::join(numbers, ","))) {}

void Attributes::operator+=(const Attributes& more) {
  text_ += text_.empty() || more.text_.empty() ? more.text_ : " " + more.text_;
}

}  // namespace delta
