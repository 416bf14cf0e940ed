// Finds runs that were not named: in the working directory and beside each config, and in their runs/ folders.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "config/layers/layering.h"

namespace delta::ml {

// The newest finished run of the configs, for a command that names no model. Says which it takes, and refuses one that
// --set's settings would have trained in another way. `config` is made of `layers`.
std::filesystem::path run_of_configs(const config::Layers& layers, const config::Config& config);

// That of --init or --resume MODEL, or none.
std::filesystem::path first_model_of(const config::Config& config);

// A run knows the model that it started from by this alone, so that a project can be moved.
std::filesystem::path model_name(const std::filesystem::path& model);

// The one that started last, of those from exactly these configs, with the settings that --set gave, and from
// `first_model` if that is not empty.
std::optional<std::filesystem::path> newest_run(const std::vector<std::filesystem::path>& configs,
                                                const config::Value& settings,
                                                const std::filesystem::path& first_model);

// Whatever configs they came from, in the order that they started.
std::vector<std::filesystem::path> runs_near(const std::vector<std::filesystem::path>& configs);

}  // namespace delta::ml
