// Runs code that bad input could crash or stall, in a process of its own.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/system/process.h"

namespace delta::ml::keras {

// Gives what `work` returns and throws the Error that it throws. There is nothing if it crashes or passes a limit.
std::optional<std::string> run_in_child(const std::function<std::string()>& work, ChildLimits limits);

}  // namespace delta::ml::keras
