// Checks a device against another backend: every row of the table of operations, and a few steps of training.
#pragma once

#include <string>
#include <vector>

#include "delta/engine.h"

namespace delta::conformance {

// The short form takes about a second.
enum class Thoroughness { short_form, full };

struct SelfTest {
  int64_t checks = 0;
  // Each names its operation.
  std::vector<std::string> failures;
};

// Both must have the same precision.
SelfTest self_test(const Backends& tested, const Backends& oracle, Thoroughness thoroughness);

// Sums over an engine's members, which must have joined a team, in ordinary and in replayed runs.
SelfTest team_test(Engine& engine);

}  // namespace delta::conformance
