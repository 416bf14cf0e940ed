// A command's start and end under mpirun or srun.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "subcommands/command.h"

namespace delta::cli {

// Before the arguments are parsed, so that only the leader speaks of their faults. False for a follower that has
// nothing to do.
bool start_rank(std::string_view command, const std::vector<std::string>& arguments);

void run_on_ranks(const Command& command, const Invocation& invocation);

// Logs it, with the rank if it is a follower's.
void report_failure(std::string_view message, std::string_view hint = {});

// After a failure this ends all ranks, and does not return.
void end_rank(int status);

}  // namespace delta::cli
