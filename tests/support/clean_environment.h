// For tests that train: a developer's own variables must not send their runs to a real server, or steer them.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

namespace delta::testing {

inline const bool kOwnVariablesAreUnset = [] {
  std::vector<std::string> names = {"DELTA_PARAMS_FROM"};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (text.starts_with("MLFLOW_")) names.emplace_back(text.substr(0, text.find('=')));
  }
  for (const std::string& name : names) unsetenv(name.c_str());
  return true;
}();

}  // namespace delta::testing
