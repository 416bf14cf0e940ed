// Finds runs that were not named: in the working directory and beside each config, and in their runs/ folders.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "config/value.h"

namespace delta::ml {

// Says which run it takes, and how that differs from the configs and their `settings`. A run with the settings that
// --set gave comes first.
std::filesystem::path newest_finished_run(const std::vector<std::filesystem::path>& configs,
                                          const config::Value& settings);

// The one that started last, of those from exactly these configs, with the settings that --set gave, and from
// `first_model` if that is not empty.
std::optional<std::filesystem::path> newest_run(const std::vector<std::filesystem::path>& configs,
                                                const config::Value& settings,
                                                const std::filesystem::path& first_model);

// Whatever configs they came from, in the order that they started.
std::vector<std::filesystem::path> runs_near(const std::vector<std::filesystem::path>& configs);

}  // namespace delta::ml
