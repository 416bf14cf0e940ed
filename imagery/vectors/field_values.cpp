#include "imagery/vectors/field_values.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "imagery/vectors/name_folding.h"

namespace delta::imagery {
namespace {

constexpr std::u32string_view kMissing[] = {U"",     U"na",     U"n/a", U"n.a.", U"n.a",    U"#n/a",    U"<na>", U"nan",
                                            U"null", U"<null>", U"\\n", U"-",    U"nodata", U"no data", U"?",    U"--"};

// Without spaces and a plus sign. Empty if it is not ASCII.
std::string plain(std::string_view text) {
  std::string ascii;
  for (const char32_t character : folded_name(text)) {
    const char32_t simple = character == U'\u2212' ? U'-' : character;
    if (simple > 127) return {};
    ascii += static_cast<char>(simple);
  }
  return ascii.starts_with('+') ? ascii.substr(1) : ascii;
}

template <class Number>
std::optional<Number> parsed(const std::string& text) {
  Number number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, fault] = std::from_chars(text.data(), end, number);
  return stop == end && fault == std::errc() ? std::optional(number) : std::nullopt;
}

bool may_part_thousands(const std::string& text) {
  const size_t comma = text.find(',');
  return comma != std::string::npos && comma + 4 == text.size();
}

}  // namespace

std::optional<int64_t> whole_number_in(std::string_view text) {
  std::string digits = plain(text);
  if (may_part_thousands(digits)) return std::nullopt;
  const size_t point = digits.find_first_of(".,");
  if (point != std::string::npos && digits.find_first_not_of('0', point + 1) == std::string::npos) digits.resize(point);
  return parsed<int64_t>(digits);
}

std::optional<double> decimal_in(std::string_view text, bool comma_is_decimal) {
  std::string digits = plain(text);
  if (!comma_is_decimal && may_part_thousands(digits)) return std::nullopt;
  std::ranges::replace(digits, ',', '.');
  return parsed<double>(digits);
}

bool means_missing(std::string_view text) { return std::ranges::count(kMissing, folded_name(text)) > 0; }

}  // namespace delta::imagery
