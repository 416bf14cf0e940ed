#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/wording.h"
#include "config/yaml.h"
#include "ml/architectures/composites.h"
#include "ml/networks/layer_kind.h"
#include "subcommands/manual/manual.h"

namespace delta::cli {
namespace {

std::string argument_list(const config::Schema& schema) {
  std::vector<std::string> arguments;
  for (const auto& [key, section, option] : schema.entries()) {
    const std::string fallback =
        option->default_value.is_null() ? "" : ": " + config::to_yaml_line(option->default_value);
    arguments.push_back(option->required ? fmt::format("**`{}`**", key) : fmt::format("`{}{}`", key, fallback));
  }
  return join(arguments);
}

// Rows that would say the same are one.
using Rows = std::vector<std::pair<std::vector<std::string>, std::string>>;

void add_row(Rows& rows, const std::string& name, const std::string& text) {
  auto row = std::ranges::find(rows, text, &Rows::value_type::second);
  if (row == rows.end()) row = rows.insert(row, {{}, text});
  if (std::ranges::count(row->first, name) == 0) row->first.push_back(name);
}

std::string table_of(const char* headings, const Rows& rows) {
  std::string table = fmt::format("{}\n|---|---|\n", headings);
  for (const auto& [names, text] : rows) table += fmt::format("| `{}` | {} |\n", join(names, "`, `"), text);
  return table;
}

}  // namespace

std::string layer_reference() {
  std::vector<config::NamedSchema> layers;
  for (const ml::LayerKind& kind : ml::layer_kinds()) layers.push_back({kind.name, kind.arguments});
  std::ranges::copy(ml::composite_layers(), std::back_inserter(layers));

  Rows arguments;
  std::map<std::string, std::set<std::string>> meanings;  // by key
  for (const auto& [name, schema] : layers) {
    add_row(arguments, name, argument_list(schema));
    for (const auto& [key, section, option] : schema.entries()) meanings[key].insert(option->type().words);
  }
  Rows values;
  for (const auto& [key, words] : meanings) add_row(values, key, join({words.begin(), words.end()}, "; elsewhere "));
  return table_of("| Layer | Arguments and defaults |", arguments) + "\n" + table_of("| Argument | Value |", values);
}

}  // namespace delta::cli
