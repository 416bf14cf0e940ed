// Turns the program's arguments into a command and what it was given.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "subcommands/command.h"

namespace delta::cli {

// The flags that every command takes.
std::vector<Flag> shared_flags();

// Reads the words after the command's name. Throws UsageError.
Invocation parse_arguments(const Command& command, const std::vector<std::string>& words);

}  // namespace delta::cli
