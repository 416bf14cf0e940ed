// How often a text holds a part.
#pragma once

#include <cstdint>
#include <string>

namespace delta::testing {

inline int64_t occurrences(const std::string& text, const std::string& part) {
  int64_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace delta::testing
