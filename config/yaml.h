// YAML text to and from values.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "config/value.h"

namespace delta::config {

// Once aliases are expanded, a document holds at most this many values, and this many bytes of text.
inline constexpr int64_t kMaxValues = 500'000;
inline constexpr int64_t kMaxTextBytes = 64'000'000;

Value read_yaml_file(const std::filesystem::path& path, std::string_view what = "config");

// `start` is where the text begins. If it has no line, neither have the values.
Value parse_yaml(std::string_view text, const Location& start = {});

// A value as it is written after --set. Only brackets and quotes need the parser, which would take a glob for an alias
// and a colour for a comment. Empty text unsets, as "~" does.
Value parse_argument(const std::string& text, const Location& where);

// Both read back as an equal value.
std::string to_yaml(const Value& value);
std::string to_yaml_line(const Value& value);

}  // namespace delta::config
