// Reads the process's environment.
#pragma once

#include <cstdlib>
#include <string>

namespace delta {

// An empty variable counts as unset, as it does for most programs.
inline std::string environment_variable(const char* name, const std::string& fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : fallback;
}

}  // namespace delta
