// Facts about a run, in the words that both its report and `delta info` use.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runs/folder/stored_run.h"

namespace delta::ml {

using NamedTexts = std::vector<std::pair<std::string, std::string>>;

// Both give "-" for a score that is not defined.
std::string format_score(std::optional<double> score);    // "0.857"
std::string format_percent(std::optional<double> share);  // "85.7%"
// "2025-03-09 14:05 UTC", from a time of run.json.
std::string format_time(const std::string& time);

// "250 of 1,000"
std::string format_steps(const RunRecord& record);
// A command that a shell takes as it is. Empty for a run that has finished or is at work.
std::string resume_command(const StoredRun& run);

// Accuracy, mean IoU and loss first, and then the user's metrics.
NamedTexts figures_of(const Scoring& scoring);

// The settings that a reader asks about first.
NamedTexts recipe_of(const StoredRun& run);

// Over all of training's steps, without validation. Unset until it has been measured.
std::optional<double> megapixels_per_second(const StoredRun& run);

// Without the keys that cannot affect the result, which include the address of a tracking server.
config::Value essential_config(const StoredRun& run);

}  // namespace delta::ml
