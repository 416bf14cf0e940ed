#include "config/layers/layering.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/collect.h"
#include "base/environment.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/expressions/scope.h"
#include "config/expressions/tokens.h"
#include "config/yaml.h"

namespace delta::config {
namespace {

namespace fs = std::filesystem;

void take_given_settings(const Override& given, Value& settings) {
  Value tree = Value::map({{given.key, given.value}});
  take_settings(tree, settings);
}

// This decides which files are read, so it is looked for before they are.
bool is_resolved(const std::vector<Value>& trees, const std::vector<Override>& overrides) {
  const Schema schema{&kResolved};
  Config marks(schema);
  for (const Value& tree : trees) {
    const Value* mark = tree.find("general") ? tree.at("general").find("resolved") : tree.find(kResolved.key);
    if (mark != nullptr) marks.apply(kResolved.key, *mark);
  }
  for (const Override& given : overrides) {
    if (given.key == kResolved.key) marks.apply(given.key, given.value);
  }
  return marks.get(kResolved);
}

void check_for_misspelt_settings(const Value& given, const Value& defined, const Value& users) {
  const std::vector<std::string> names = collect(defined.members(), &Member::key);
  for (const Member& member : given.members()) {
    if (const Value* known = defined.find(member.key)) {
      check_for_misspelt_settings(member.value, *known, users);
    } else if (!mentions_variable(users, member.key)) {
      const std::string problem =
          fmt::format("--set adds the setting '{}', which no config defines or uses", member.key);
      if (nearest_name(member.key, names)) {
        throw UsageError(problem, suggest_name(member.key, names) +
                                      " If it is for a network's file, define it under the config's 'settings' too");
      }
      log::warning(problem, "check its spelling, unless it is for a network's file");
    }
  }
}

// Those that exist, by the XDG base directory rules. The user's comes last.
std::vector<fs::path> site_and_user_files() {
  std::vector<std::string> folders = split_text(environment_variable("XDG_CONFIG_DIRS", "/etc/xdg"), ':');
  std::ranges::reverse(folders);
  folders.push_back(environment_variable("XDG_CONFIG_HOME", environment_variable("HOME", ".") + "/.config"));
  std::vector<fs::path> files;
  for (const std::string& folder : folders) {
    const fs::path file = fs::path(folder) / "delta" / "delta.yaml";
    if (file.is_absolute() && path_exists(file)) files.push_back(file);
  }
  return files;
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
  const std::string key = assignment.substr(0, equals);
  if (key == kInclude.key) throw UsageError("--set cannot include a file", "name it on the command line");
  return {key, has_expression(written.substr(0, 2)) ? Value::unquoted(written, where) : parse_argument(written, where),
          true};
}

Config load_layers(const Schema& schema, const Layers& layers) {
  Value given_settings = Value::map();
  for (const Override& given : layers.overrides) take_given_settings(given, given_settings);
  std::vector<Value> trees = read_with_includes(layers.files, "config", given_settings);
  if (!is_resolved(trees, layers.overrides)) {
    const std::vector<Value> defaults = read_with_includes(site_and_user_files(), "config", given_settings);
    trees.insert(trees.begin(), defaults.begin(), defaults.end());
  }

  Value settings = Value::map();
  for (Value& tree : trees) take_settings(tree, settings);
  if (!given_settings.members().empty()) {
    Value users = Value::list(trees);
    users.items().push_back(settings);
    for (const Override& given : layers.overrides) users.items().push_back(given.value);
    check_for_misspelt_settings(given_settings, settings, users);
  }
  for (const Override& given : layers.overrides) take_given_settings(given, settings);
  Budget budget;
  Scope scope(budget, Scope::Kind::settings, settings);

  Config config(schema);
  if (!settings.members().empty()) config.apply(kSettings.key, scope.expand(settings));
  for (const Value& tree : trees) config.apply(tree, &scope);
  for (const Override& given : layers.overrides) {
    if (!is_setting(given.key)) config.apply(given.key, given.value, given.expands ? &scope : nullptr);
  }
  config.check_expressions();
  return config;
}

}  // namespace delta::config
