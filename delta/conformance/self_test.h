// Checks a device against another backend: every row of the table of operations, and a few steps of training.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "delta/conformance/experiment.h"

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

// A row of that table. Tests also check it on every instruction set and against finite differences, and the
// `operation_speed` program times it.
struct Case {
  std::string name;
  std::function<void(Experiment&)> build;
  bool has_gradient = true;

  Experiment experiment(DType dtype = DType::f32, int64_t zoom = 1) const;
};

const std::vector<Case>& cases();

}  // namespace delta::conformance
