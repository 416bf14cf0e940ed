// Reads small text files however an editor saved them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace delta::config {

// The text without its byte-order mark, converted from UTF-16 if need be, with every line ending in "\n".
// `what` names the kind of file for errors, as in "config".
std::string read_text_file(const std::filesystem::path& path, std::string_view what);

bool is_utf8(std::string_view text);

}  // namespace delta::config
