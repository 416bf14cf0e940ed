// The table of operations. Each row is checked on every instruction set against the reference backend and against
// finite differences, serves `delta devices --self-test`, and can be timed with the `operation_speed` program.
#pragma once

#include <functional>

#include "delta/conformance/networks.h"

namespace delta::conformance {

struct Case {
  std::string name;
  std::function<void(Experiment&)> build;
  bool has_gradient = true;

  Experiment experiment(DType dtype = DType::f32, int64_t zoom = 1) const;
};

const std::vector<Case>& cases();

// Its rows from conv_cases.cpp.
void add_convolutions(std::vector<Case>& table);
void add_networks(std::vector<Case>& table);

}  // namespace delta::conformance
