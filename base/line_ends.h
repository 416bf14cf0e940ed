// Line ends as editors and spreadsheets of any system write them.
#pragma once

#include <string>
#include <string_view>

namespace delta {

// Turns each CR LF, and each CR alone, into LF.
inline std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!text.substr(i).starts_with("\r\n")) plain += text[i] == '\r' ? '\n' : text[i];
  }
  return plain;
}

}  // namespace delta
