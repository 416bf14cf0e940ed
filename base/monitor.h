// --monitor: runs a command as a child, and starts it again when it crashes or is killed.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

namespace delta::monitor {

// Gives the exit status to end with. Signals are passed on, so catch_signals() must have been called. An interrupted
// child has the time of `grace` to save, before it is killed.
int run(const std::filesystem::path& program, std::vector<std::string> arguments,
        std::chrono::milliseconds grace = std::chrono::seconds(60));

// For the child. Without a monitor, these two do nothing.
void report_progress();
void restart_with(const std::vector<std::string>& more_arguments);

bool is_child();
// That of the monitor, if there is one, so that restarts do not prolong a command.
std::chrono::steady_clock::time_point command_start();

}  // namespace delta::monitor
