#include "config/layering.h"

#include <fmt/core.h>

#include <cstdlib>
#include <sstream>

#include "base/log.h"
#include "config/yaml.h"

namespace delta::config {
namespace {

namespace fs = std::filesystem;

std::string variable_or(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

void apply_layers(Config& config, const std::vector<Value>& trees, const std::vector<Override>& overrides) {
  for (const Value& tree : trees) config.apply(tree);
  for (const Override& given : overrides) config.apply(given.key, given.value);
}

}  // namespace

const Option<bool> kResolved(boolean(), {.key = "general.resolved",
                                         .default_value = false,
                                         .help = "Marks a run's saved config: site and user files are not read."});

Override parse_assignment(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw UsageError(fmt::format("--set needs key=value, but got '{}'", assignment), "for example --set train.seed=3");
  }
  const Location where = Location::named("--set");
  const std::string written = assignment.substr(equals + 1);
  // Only brackets and quotes need the parser, which would take a glob for an alias and a colour for a comment.
  const bool structured = written.find_first_of("[{'\"") == 0;
  return {assignment.substr(0, equals), structured ? parse_yaml(written, where) : Value::unquoted(written, where)};
}

std::vector<fs::path> standing_files() {
  std::vector<fs::path> folders;
  std::istringstream site(variable_or("XDG_CONFIG_DIRS", "/etc/xdg"));
  for (std::string folder; std::getline(site, folder, ':');) folders.insert(folders.begin(), folder);
  folders.emplace_back(variable_or("XDG_CONFIG_HOME", variable_or("HOME", ".") + "/.config"));
  std::vector<fs::path> files;
  for (const fs::path& folder : folders) {
    if (folder.is_absolute()) files.push_back(folder / "delta" / "delta.yaml");
  }
  return files;
}

Config load_layers(const Schema& schema, const Layers& layers) {
  std::vector<Value> trees;
  for (const fs::path& file : layers.files) trees.push_back(read_yaml_file(file));
  Config named(schema);
  apply_layers(named, trees, layers.overrides);
  if (named.get(kResolved)) return named;

  Config config(schema);
  for (const fs::path& file : standing_files()) {
    std::error_code unreachable;
    if (!fs::exists(file, unreachable)) continue;
    log::verbose(fmt::format("reading {}", file.string()));
    config.apply(read_yaml_file(file));
  }
  apply_layers(config, trees, layers.overrides);
  return config;
}

}  // namespace delta::config
