// Remembers what was at each output's name when it was checked, so that a file which comes later is not replaced.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace delta {

// The next commit to `path` may replace only what is there now.
void guard_output(const std::filesystem::path& path);
// The next commit to `path` may replace nothing.
void guard_new_output(const std::filesystem::path& path);

// Ends the guard, and gives the state that may be replaced. Unset if there was no guard.
std::optional<std::string> release_guard(const std::filesystem::path& path);

// Text that changes with the file, or with one that a GIS keeps its edits in. Empty if the file is absent.
std::string state_of_output(const std::filesystem::path& path);

}  // namespace delta
