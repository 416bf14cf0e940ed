// Pieces of messages: sizes, durations, counts and the nearest valid name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace delta {

std::string format_bytes(double bytes);       // "1.5 GB"
std::string format_duration(double seconds);  // "4m 05s"
std::string format_count(int64_t count);      // "1,234,567"
// "1 band", "3 bands"; `plural` is for nouns that do not just take an s.
std::string count_of(int64_t count, std::string_view noun, std::string_view plural = {});
std::string join(const std::vector<std::string>& words, std::string_view separator = ", ");
// A separator at the very end starts no further piece.
std::vector<std::string> split_text(std::string_view text, char separator);
// Nothing is replaced if `old` is empty.
std::string replace_all(std::string text, std::string_view old, std::string_view replacement);
std::string lower_case(std::string_view text);
std::string trimmed(std::string_view text, std::string_view unwanted = " \t\r\n");
// A byte that is no part of a valid character counts as one.
std::vector<std::string_view> characters_of(std::string_view utf8);
// The start of the character that holds the byte at `position`, or the end of the text.
size_t character_start(std::string_view utf8, size_t position);
bool is_utf8(std::string_view text);
// File and class names come from the user's data, and must not be able to steer a terminal.
std::string printable(std::string_view text);

// In columns, of which the first `left_columns` are set left and the others right.
using TableRows = std::vector<std::vector<std::string>>;
std::string lay_out_table(const TableRows& rows, size_t left_columns = 1);

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest_name(std::string_view word, const std::vector<std::string>& candidates);

// A hint for an unknown word: "did you mean 'x'?", or else the list of valid names.
std::string suggest_name(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace delta
