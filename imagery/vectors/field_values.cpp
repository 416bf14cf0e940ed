#include "imagery/vectors/field_values.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <clocale>
#include <cwctype>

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

// Removes it from `text`. A byte that is not UTF-8 stands for itself, as in Latin-1.
char32_t take_character(std::string_view& text) {
  utf8proc_int32_t character = 0;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &character);
  if (length < 1) character = static_cast<unsigned char>(text[0]);
  text.remove_prefix(length < 1 ? 1 : length);
  return character;
}

void append_folded(utf8proc_int32_t character, std::u32string& text) {
  // By way of the capital, which the two small sigmas share. Full case folding would also take "Masse" for "Maße".
  const utf8proc_int32_t small = utf8proc_tolower(utf8proc_toupper(character));
  std::array<utf8proc_int32_t, 4> parts{};  // no canonical decomposition is longer
  const auto count = utf8proc_decompose_char(small, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
  text.append(parts.begin(), parts.begin() + std::clamp<utf8proc_ssize_t>(count, 0, parts.size()));
}

bool is_mark(char32_t character) {
  return utf8proc_get_property(static_cast<utf8proc_int32_t>(character))->combining_class != 0;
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

std::u32string folded_name(std::string_view name) {
  constexpr std::u32string_view kSpaces = U" \t\r\n\u00a0\u3000";
  std::u32string folded;
  while (!name.empty()) {
    const char32_t character = take_character(name);
    if (kSpaces.find(character) == std::u32string_view::npos) {
      append_folded(static_cast<utf8proc_int32_t>(character), folded);
    } else if (!folded.empty() && folded.back() != U' ') {
      folded += U' ';
    }
  }
  if (folded.ends_with(U' ')) folded.pop_back();
  // A letter's marks may come in either order.
  for (auto first = folded.begin(); first != folded.end();) {
    first = std::find_if(first, folded.end(), is_mark);
    const auto end = std::find_if_not(first, folded.end(), is_mark);
    std::sort(first, end);
    first = end;
  }
  return folded;
}

}  // namespace delta::imagery
