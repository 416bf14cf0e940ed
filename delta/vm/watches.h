// Ways to observe a running program. A machine that has none runs a loop that does not look for them.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "delta/vm/program.h"

namespace delta {

// An instruction that has just computed or copied something.
struct Observation {
  size_t counter;
  const Instruction& instruction;
  const Node& node;
  // Host copies of its results; for an update, of the parameters that it changed.
  std::span<const Tensor> values;
};

// What stops a program at a watched value.
class WatchFault : public Error {
 public:
  WatchFault(const std::string& place, const std::string& found)
      : Error(place + ": the result holds " + found), found_(found) {}

  // "NaN" or "infinity"
  const std::string& found() const { return found_; }

 private:
  std::string found_;
};

struct Watches {
  // These stop the program with a WatchFault at the first instruction that loads or computes such a value.
  bool nan = false;
  bool infinity = false;

  // `report` is told of every instruction of these phases.
  std::vector<Phase> traces;
  std::function<void(const Observation&)> report;

  bool any() const { return nan || infinity || !traces.empty(); }
  // "NaN" or "infinity" if the tensor holds one that is watched.
  std::optional<std::string> fault_in(const Tensor& tensor) const;
};

// "f32[8,4] min -1 mean 0.2 max 3", of the finite values, and how many are not.
std::string summarize(const Tensor& tensor);

}  // namespace delta
