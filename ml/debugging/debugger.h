// --step, --watch and --trace. They observe the program that would run anyway, and so change no result.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "delta/engine.h"

namespace delta::ml {

struct DebugSettings {
  bool step = false;
  // "nan", "inf", or names of layers and weights.
  std::vector<std::string> watches;
  std::vector<Phase> traces;

  bool any() const { return step || !watches.empty() || !traces.empty(); }
};

std::shared_ptr<Supervisor> make_debugger(const DebugSettings& settings);

}  // namespace delta::ml
