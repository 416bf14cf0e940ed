// A run's run.json, which says what configs it came from and whether it finished, and the search for a config's run.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/value.h"

namespace delta::ml {

inline constexpr const char* kRunsFolder = "runs";
inline constexpr const char* kRunRecordName = "run.json";
inline constexpr const char* kRunConfigName = "config.yaml";

// Times are in UTC, and sort as text.
struct RunRecord {
  std::vector<std::filesystem::path> configs;
  config::Value settings;
  std::string started;
  std::string finished;  // empty until then
};

std::string time_now();
void save_record(const RunRecord& record, const std::filesystem::path& run_folder);

// Looks in the working directory and beside each config, and in their runs/ folders. Says which run it takes, and
// how that differs from the configs and their `settings`. A run with the settings that --set gave comes first.
std::filesystem::path newest_finished_run(const std::vector<std::filesystem::path>& configs,
                                          const config::Value& settings);

}  // namespace delta::ml
