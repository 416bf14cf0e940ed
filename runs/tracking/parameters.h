// A run's config as flat text parameters, and back. Nothing here knows any one option.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/value.h"
#include "runs/folder/stored_run.h"

namespace delta::ml {

// Keys are dotted, and values are YAML. Both are within MLflow's limits.
using Parameters = std::map<std::string, std::string>;

// Each option of a config's tree under its full key, in the tree's order.
std::vector<config::Member> options_in(const config::Value& tree);

// Maps are split by key and long lists of maps by index. Where the keys were not sorted, `KEY._order` lists them.
// What is still too long is cut into `KEY._part.N`.
Parameters flatten(const config::Value& tree);

// Those of its config, with the version, the device and the data's fingerprints.
Parameters parameters_of(const StoredRun& run);

// Whether parameters_of() could have given this key.
bool is_delta_parameter(const std::string& key);

struct GatheredOptions {
  std::vector<config::Member> options;
  std::vector<std::string> unknown_keys;
};

// The reverse of flatten(). Errors in the values will name `origin`.
GatheredOptions gather_options(const Parameters& parameters, const config::Location& origin);

}  // namespace delta::ml
