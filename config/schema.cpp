#include "config/schema.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/yaml.h"

namespace delta::config {

std::string dotted(std::string_view section, std::string_view key) {
  return section.empty() ? std::string(key) : fmt::format("{}.{}", section, key);
}

void Schema::add(const std::string& section, const OptionList& options) {
  for (const AnyOption* option : options) {
    const std::string key = dotted(section, option->key);
    DELTA_ASSERT(find(key) == nullptr);
    entries_.push_back({key, section, option});
  }
}

void Schema::add_short_form(const std::string& section, const std::string& key) {
  short_forms_.emplace_back(section, key);
}

const Schema::Entry* Schema::find(std::string_view key) const {
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  return found == entries_.end() ? nullptr : &*found;
}

std::optional<std::string> Schema::short_form_of(std::string_view section) const {
  for (const auto& [name, key] : short_forms_) {
    if (name == section) return dotted(section, key);
  }
  return std::nullopt;
}

std::vector<std::string> Schema::names_in(std::string_view section) const {
  const std::string prefix = dotted(section, "");
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (!entry.key.starts_with(prefix)) continue;
    const std::string name = entry.key.substr(prefix.size(), entry.key.find('.', prefix.size()) - prefix.size());
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return names;
}

std::string reference_table(const std::vector<Schema::Entry>& entries) {
  std::string table = "| Key | Value | Default | Meaning |\n|---|---|---|---|\n";
  for (const Schema::Entry& entry : entries) {
    const AnyOption& option = *entry.option;
    const std::string flag = option.flag.empty() ? "" : fmt::format(" (`{}`)", option.flag);
    const std::string fallback = option.default_value.is_null() ? "" : "`" + to_yaml_line(option.default_value) + "`";
    table += fmt::format("| `{}`{} | {} | {} | {} |\n", entry.key, flag, option.type().words,
                         option.required ? "required" : fallback, option.help);
  }
  return table;
}

}  // namespace delta::config
