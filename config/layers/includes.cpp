#include "config/layers/includes.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/collect.h"
#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/config.h"
#include "config/expressions/scope.h"
#include "config/yaml.h"

namespace delta::config {
namespace {

namespace fs = std::filesystem;

// About what can be parsed in half a second, however dense it is.
constexpr double kMostIncludedBytes = 1e6;

void merge_deeply(Value& earlier, const Value& later) {
  if (!earlier.is_map() || !later.is_map()) {
    earlier = later;
    return;
  }
  std::map<std::string, size_t> places;
  for (const Member& member : earlier.members()) places.emplace(member.key, places.size());
  for (const Member& member : later.members()) {
    const auto [place, is_new] = places.emplace(member.key, places.size());
    if (is_new) earlier.members().push_back({member.key, {}});
    merge_deeply(earlier.members()[place->second].value, member.value);
  }
}

Value settings_under(Value tree, const Value& stronger) {
  Value settings = Value::map();
  take_settings(tree, settings);
  if (stronger.is_map()) merge_deeply(settings, stronger);
  return settings;
}

// Sorted. Only what the user wrote is a pattern, and not the folder in front of it.
std::vector<fs::path> matches_of(const std::string& path, const std::string& written) {
  const size_t literal = path.ends_with(written) ? path.size() - written.size() : 0;
  std::string pattern = path.substr(0, literal);
  for (const std::string special : {"\\", "*", "?", "["}) pattern = replace_all(pattern, special, "\\" + special);
  return collect(entries_matching(pattern + path.substr(literal)), &FolderEntry::path);
}

class IncludeReader {
 public:
  explicit IncludeReader(std::string_view what) : what_(what) {}

  void add(const fs::path& file, Value tree, const Value& stronger) {
    if (const Value* include = tree.find(kInclude.key)) {
      const Value settings = settings_under(tree, stronger);
      open_.push_back(file);
      for (const Value& entry : entries_of(*include, settings)) add_entry(entry, settings);
      open_.pop_back();
      std::erase_if(tree.members(), [](const Member& member) { return member.key == kInclude.key; });
    }
    log::verbose(fmt::format("read the {} {}", what_, file.string()));
    trees_.push_back(std::move(tree));
  }

  std::vector<Value> take_trees() { return std::move(trees_); }

 private:
  std::vector<Value> entries_of(const Value& include, const Value& settings) {
    static const Schema schema{&kInclude};
    Scope scope(budget_, Scope::Kind::settings, settings);
    const Value entries = scope.expand(include);
    Config(schema).apply(kInclude.key, entries);
    return entries.is_scalar() ? std::vector<Value>{entries} : entries.items();
  }

  void add_entry(const Value& entry, const Value& settings) {
    const std::string named = path().read(entry);
    if (!has_wildcard(entry.text()) || path_exists(named)) return add_file(named, entry.location(), settings);
    std::vector<fs::path> files = matches_of(named, entry.text());
    std::erase_if(files, [&](const fs::path& file) { return identity_of(file) == identity_of(open_.back()); });
    if (files.empty()) {
      throw entry.location().error(fmt::format("no file to include matches '{}'", named),
                                   "a path is relative to the file that names it");
    }
    for (const fs::path& file : files) add_file(file, entry.location(), settings);
  }

  void add_file(const fs::path& file, const Location& where, const Value& settings) {
    std::string cycle;
    for (const fs::path& open : open_) {
      if (identity_of(open) == identity_of(file) || !cycle.empty()) cycle += open.string() + " -> ";
    }
    if (!cycle.empty()) {
      throw where.error(fmt::format("'{}' includes itself: {}{}", file.string(), cycle, file.string()),
                        "remove one of these includes");
    }
    if (++included_ > kMostIncludedFiles || std::ssize(open_) > kMaxDepth) {
      throw where.error(fmt::format("this is over the limit of {} included files, or of {} within one another",
                                    format_count(kMostIncludedFiles), kMaxDepth),
                        "a file counts each time that it is included");
    }
    std::error_code problem;
    const std::optional<int64_t> stored = is_bucket_url(file) ? object_size(file) : std::nullopt;
    const auto bytes = stored ? static_cast<double>(*stored) : static_cast<double>(fs::file_size(file, problem));
    if (problem == std::errc::no_such_file_or_directory)
      throw missing_file(file, what_, "name a file or a glob, relative to the file that includes it").at(where.text());
    if (problem) {
      throw where.error(fmt::format("cannot include '{}': {}", file.string(), problem.message()),
                        "name a file or a glob, and check its permissions");
    }
    included_bytes_ += bytes;
    if (included_bytes_ > kMostIncludedBytes) {
      throw where.error(
          fmt::format("the included files together are over the limit of {}", format_bytes(kMostIncludedBytes)),
          "name a large one on the command line instead, or a file_list in place of many files");
    }
    Value tree = read_yaml_file(file, what_);
    try {
      budget_.spend_on(tree);
      budget_.spend_on(settings);
    } catch (const Error& error) {
      throw where.error(error.what(), "include fewer or smaller files");
    }
    add(file, std::move(tree), settings);
  }

  std::string_view what_;
  Budget budget_;
  double included_bytes_ = 0;
  std::vector<Value> trees_;
  std::vector<fs::path> open_;
  int included_ = 0;
};

}  // namespace

const Option<std::vector<std::string>> kInclude(
    one_or_more(path()), {.key = "include", .help = "Files or globs that are read first. The including file wins."});

const Option<Value> kSettings(any_map("a map of names to values"),
                              {.key = "settings", .help = "Variables for `{{ expressions }}`.", .merges = true});

std::vector<Value> read_with_includes(const std::vector<fs::path>& files, std::string_view what,
                                      const Value& strongest) {
  std::vector<Value> trees = collect(files, [&](const fs::path& file) { return read_yaml_file(file, what); });
  Value settings = strongest;
  for (auto tree = trees.rbegin(); tree != trees.rend(); ++tree) settings = settings_under(*tree, settings);
  IncludeReader reader(what);
  for (size_t index = 0; index < files.size(); ++index) reader.add(files[index], std::move(trees[index]), settings);
  return reader.take_trees();
}

bool is_setting(const std::string& key) { return (key + ".").starts_with(kSettings.key + "."); }

void take_settings(Value& tree, Value& settings) {
  for (const Member& member : tree.members()) {
    if (!is_setting(member.key)) continue;
    // 'settings.a.b: 1' is 'settings: {a: {b: 1}}'.
    Value nested = member.value;
    if (std::ranges::count(member.key, '.') > kMaxDepth) throw nested.location().error("this key has too many dots");
    for (std::string key = member.key; key != kSettings.key; key.erase(key.rfind('.'))) {
      nested = Value::map({{key.substr(key.rfind('.') + 1), nested}}).locate(member.value.location());
    }
    if (!nested.is_map() && !nested.is_null()) {
      throw nested.location().error("settings must be a map of names to values, but got " + nested.describe());
    }
    if (nested.is_map()) merge_deeply(settings, nested);
  }
  std::erase_if(tree.members(), [](const Member& member) { return is_setting(member.key); });
}

}  // namespace delta::config
