// The keys `include` and `settings`, which configs and network files share.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "config/schema.h"

namespace delta::config {

inline constexpr int kMostIncludedFiles = 1000;

extern const Option<std::vector<std::string>> kInclude;
extern const Option<Value> kSettings;

// The files' trees, each after those that it includes, and without `include`. Paths to include may use the settings of
// the files that lead to them, and those in `strongest`. `what` names the kind of file for errors, as in "config".
std::vector<Value> read_with_includes(const std::vector<std::filesystem::path>& files, std::string_view what,
                                      const Value& strongest = {});

// Whether the key is `settings`, or lies within it.
bool is_setting(const std::string& key);

// Moves the tree's settings, if it has any, over `settings`. Maps merge to any depth.
void take_settings(Value& tree, Value& settings);

}  // namespace delta::config
