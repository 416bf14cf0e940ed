// What `delta info` says of one run, and of several side by side.
#pragma once

#include <string>
#include <vector>

#include "runs/folder/stored_run.h"

namespace delta::ml {

std::string run_text(const StoredRun& run);
config::Value run_fields(const StoredRun& run);

// A row for each run, and then the settings and data in which they differ.
std::string comparison_text(const std::vector<StoredRun>& runs);
// For each run, a map from those settings to its values, which are null where it has none.
std::vector<config::Value> differences_of(const std::vector<StoredRun>& runs);

}  // namespace delta::ml
