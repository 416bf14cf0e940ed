// Runs code that bad input could crash or stall, in a process of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace delta::ml::keras {

struct ChildLimits {
  int64_t memory = 0;   // bytes, beyond what this process has already
  int64_t seconds = 0;  // of processor time
};

// Gives what `work` returns and throws the Error that it throws. There is nothing if it crashes or passes a limit.
std::optional<std::string> run_in_child(const std::function<std::string()>& work, ChildLimits limits);

// For `work` to call once it has opened what it needs.
void forbid_opening_files();

}  // namespace delta::ml::keras
