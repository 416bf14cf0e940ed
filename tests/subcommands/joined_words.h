// Puts command lines together.
#pragma once

#include "tests/subcommands/workspace.h"

namespace delta::testing {

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace delta::testing
