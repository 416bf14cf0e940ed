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

// A run knows the model that it started from by this alone, so that a project can be moved.
std::filesystem::path model_name(const std::filesystem::path& model);

// The one that started last, of those from exactly these configs, with the settings that --set gave, and from
// `first_model` if that is not empty.
std::optional<std::filesystem::path> newest_run(const std::vector<std::filesystem::path>& configs,
                                                const config::Value& settings,
                                                const std::filesystem::path& first_model);

// The run's values, by their dotted names, of those among `settings` that --set has given other ones.
std::vector<config::Member> settings_unlike_flags(const config::Value& of_run, const config::Value& settings);

// Whatever configs they came from, in the order that they started.
std::vector<std::filesystem::path> runs_near(const std::vector<std::filesystem::path>& configs);

}  // namespace delta::ml
