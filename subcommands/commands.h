// The program's commands. Each is defined in the file of its name.
#pragma once

#include "subcommands/command.h"

namespace delta::cli {

// In the order that --help shows.
inline std::vector<Command> all_commands() { return {}; }

}  // namespace delta::cli
