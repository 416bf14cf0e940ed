#include "base/wording.h"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <numeric>

namespace delta {
namespace {

// Edits from one word to the other, where swapping two neighbours is one edit.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> older(to.size() + 1);
  std::vector<size_t> old(to.size() + 1);
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 1; i <= from.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// The bytes of the first character; 0 if the text is empty or does not start with valid UTF-8.
size_t character_length(std::string_view utf8) {
  utf8proc_int32_t code = 0;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(utf8.data());
  return std::max<utf8proc_ssize_t>(0, utf8proc_iterate(bytes, std::ssize(utf8), &code));
}

}  // namespace

std::string format_bytes(double bytes) {
  constexpr std::array kUnits = {"bytes", "kB", "MB", "GB", "TB", "PB"};
  size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < kUnits.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.{}f} {}", bytes, unit > 0 && bytes < 9.95 ? 1 : 0, kUnits[unit]);
}

std::string format_duration(double seconds) {
  if (seconds < 9.95) return fmt::format("{:.1f}s", seconds);
  const int64_t whole = std::llround(std::min(seconds, 1e12));
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

std::string format_count(int64_t count) {
  std::string digits = std::to_string(count);
  const size_t sign = count < 0 ? 1 : 0;
  for (size_t end = digits.size(); end > sign + 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string count_of(int64_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", noun);
  return plural.empty() ? fmt::format("{} {}s", format_count(count), noun)
                        : fmt::format("{} {}", format_count(count), plural);
}

std::string join(const std::vector<std::string>& words, std::string_view separator) {
  return fmt::format("{}", fmt::join(words, separator));
}

std::vector<std::string> split_text(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (size_t start = 0; start < text.size(); start += pieces.back().size() + 1)
    pieces.emplace_back(text.substr(start, text.find(separator, start) - start));
  return pieces;
}

std::string replace_all(std::string text, std::string_view old, std::string_view replacement) {
  for (size_t at = 0; !old.empty() && (at = text.find(old, at)) != std::string::npos; at += replacement.size())
    text.replace(at, old.size(), replacement);
  return text;
}

std::string trimmed(std::string_view text, std::string_view unwanted) {
  const size_t first = text.find_first_not_of(unwanted);
  if (first == std::string_view::npos) return {};
  return std::string(text.substr(first, text.find_last_not_of(unwanted) + 1 - first));
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::vector<std::string_view> characters_of(std::string_view utf8) {
  std::vector<std::string_view> characters;
  for (; !utf8.empty(); utf8.remove_prefix(characters.back().size()))
    characters.push_back(utf8.substr(0, std::max<size_t>(1, character_length(utf8))));
  return characters;
}

size_t character_start(std::string_view utf8, size_t position) {
  constexpr size_t kLongestCharacter = 4;
  if (position >= utf8.size()) return utf8.size();
  for (size_t back = 1; back < kLongestCharacter && back <= position; ++back) {
    if (character_length(utf8.substr(position - back)) > back) return position - back;
  }
  return position;
}

bool is_utf8(std::string_view text) {
  while (const size_t length = character_length(text)) text.remove_prefix(length);
  return text.empty();
}

std::string printable(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (static_cast<unsigned char>(letter) < ' ' && letter != '\n' && letter != '\t') letter = '?';
  }
  return result;
}

std::string lay_out_table(const TableRows& rows, size_t left_columns) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], characters_of(row[column]).size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - characters_of(row[column]).size(), ' ');
      text += (column == 0 ? "" : "  ") + (column < left_columns ? row[column] + padding : padding + row[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return printable(text);
}

std::optional<std::string> nearest_name(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string wanted = lower_case(word);
  std::optional<std::string> nearest;
  size_t least = std::max<size_t>(1, word.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (word.size() > 2 * candidate.size() + 2) continue;
    const size_t distance = edit_distance(wanted, lower_case(candidate));
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string suggest_name(std::string_view word, const std::vector<std::string>& candidates) {
  if (const auto nearest = nearest_name(word, candidates)) return fmt::format("did you mean '{}'?", *nearest);
  return candidates.empty() ? "remove it" : "use one of: " + join(candidates);
}

}  // namespace delta
