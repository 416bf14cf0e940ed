// Gathers a config from its layers (site and user files, each named file, then the command line), with their includes,
// and works out its expressions.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/config.h"
#include "config/layers/includes.h"

namespace delta::config {

// A value given on the command line.
struct Override {
  std::string key;
  Value value;
  // Only --set has expressions. What any other flag is given stays text.
  bool expands = false;
};

struct Layers {
  std::vector<std::filesystem::path> files;
  std::vector<Override> overrides;
};

// Marks the config that a run saved. A schema that is loaded from layers must include it, and kSettings.
extern const Option<bool> kResolved;

// Reads the argument of --set: "key.path=value", where the value is YAML.
Override parse_assignment(const std::string& assignment);

Config load_layers(const Schema& schema, const Layers& layers);

}  // namespace delta::config
