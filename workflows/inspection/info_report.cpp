// An inventory as text and as JSON, with its runs side by side.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/url_secrets.h"
#include "base/wording.h"
#include "config/yaml.h"
#include "runs/report/run_wording.h"
#include "workflows/inspection/info.h"

namespace delta::ml {
namespace {

using Json = config::Value;
using Settings = std::map<std::string, Json>;

constexpr size_t kLongestValue = 60;

void flatten(const Json& tree, const std::string& prefix, Settings& settings) {
  for (const auto& [key, value] : tree.members()) {
    if (value.is_map() && !value.members().empty()) {
      flatten(value, prefix + key + ".", settings);
    } else {
      // A key without a value is a choice, as in `{Adam: ~}`, and must differ from one that is absent.
      settings[prefix + key] = value.is_null() ? Json::map() : value;
    }
  }
}

Settings settings_of(const StoredRun& run) {
  Settings settings{{"network", run.record.network}};
  flatten(essential_config(run), "", settings);
  for (const DataSummary& data : run.record.data) settings[data.purpose + " data"] = data.fingerprint;
  return settings;
}

// A long value is cut to the place where it begins to differ from the one that is most like it.
std::string excerpt(const std::string& text, const std::vector<std::string>& values) {
  if (text.size() <= kLongestValue) return text;
  size_t shared = 0;
  for (const std::string& other : values) {
    if (other != text) shared = std::max<size_t>(shared, std::ranges::mismatch(text, other).in1 - text.begin());
  }
  const size_t from =
      character_start(text, std::min(shared - std::min(shared, kLongestValue / 2), text.size() - kLongestValue));
  const size_t to = character_start(text, from + kLongestValue);
  return (from > 0 ? "..." : "") + text.substr(from, to - from) + (to < text.size() ? "..." : "");
}

// A line for each value of each key, so that any number of runs fits the width of a terminal.
std::string difference_list(const std::vector<Json>& differences) {
  std::string list;
  for (const config::Member& setting : differences.front().members()) {
    std::vector<std::string> values;
    std::vector<std::vector<std::string>> holders;
    for (size_t run = 0; run < differences.size(); ++run) {
      const Json& value = *differences[run].find(setting.key);
      const std::string text = value.is_null() ? "unset" : without_url_secrets(config::to_yaml_line(value));
      const size_t index = std::ranges::find(values, text) - values.begin();
      if (index == values.size()) values.push_back(text), holders.emplace_back();
      holders[index].push_back(std::to_string(run + 1));
    }
    TableRows rows;
    for (size_t index = 0; index < values.size(); ++index)
      rows.push_back({"", "in " + join(holders[index]) + ":", excerpt(values[index], values)});
    list += printable(setting.key) + "\n" + lay_out_table(rows, 3);
  }
  return list.empty() ? "The runs have the same settings and data.\n" : list;
}

// Unless no run has that score.
void add_column(bool of_test, const std::string& figure, const std::vector<StoredRun>& runs, TableRows& rows) {
  std::vector<std::string> cells(runs.size(), "-");
  for (size_t index = 0; index < runs.size(); ++index) {
    // Losses of different kinds cannot be compared, so they are only for runs that have no better score.
    const RunRecord& record = runs[index].record;
    if (figure == "loss" && record.task()->uses_labels) continue;
    const std::optional<Scoring>& scoring = of_test ? record.test : record.validation;
    for (const auto& [name, text] : scoring ? figures_of(*scoring) : NamedTexts()) {
      if (name == figure) cells[index] = text;
    }
  }
  if (std::ranges::count(cells, "-") == std::ssize(cells)) return;
  rows[0].push_back((of_test ? "test " : "val ") + figure);
  for (size_t index = 0; index < runs.size(); ++index) rows[index + 1].push_back(cells[index]);
}

// For each run, a map from the settings in which the runs differ to its values, which are null where it has none.
std::vector<Json> differences_of(const std::vector<StoredRun>& runs) {
  std::vector<Settings> all;
  std::set<std::string> keys;
  for (const StoredRun& run : runs) {
    for (const auto& [key, value] : all.emplace_back(settings_of(run))) keys.insert(key);
  }
  std::vector<Json> differences(runs.size(), Json::map());
  for (const std::string& key : keys) {
    if (std::ranges::all_of(all, [&](Settings& settings) { return settings[key] == all[0][key]; })) continue;
    for (size_t run = 0; run < runs.size(); ++run) differences[run][key] = all[run][key];
  }
  return differences;
}

std::string comparison_text(const std::vector<StoredRun>& runs) {
  TableRows rows{{"", "run", "status", "steps", "time"}};
  for (const StoredRun& run : runs) {
    rows.push_back({std::to_string(rows.size()), run.folder.string(), to_string(run.record.status),
                    format_steps(run.record), format_duration(run.record.seconds)});
  }
  for (const bool of_test : {false, true}) {
    for (const char* figure : {"accuracy", "mean IoU", "RMSE", "loss"}) add_column(of_test, figure, runs, rows);
  }
  return lay_out_table(rows, 3) + "\n" + difference_list(differences_of(runs));
}

}  // namespace

std::string report_text(const Inventory& inventory) {
  std::vector<std::string> parts;
  for (const StoredModel& model : inventory.models) parts.push_back(report_text(model));
  if (inventory.runs.size() == 1) parts.push_back(report_text(inventory.runs[0]));
  if (inventory.runs.size() > 1) parts.push_back(comparison_text(inventory.runs));
  return join(parts, "\n");
}

Json report_fields(const Inventory& inventory) {
  std::vector<Json> items;
  for (const StoredModel& model : inventory.models) items.push_back(report_fields(model));
  const std::vector<Json> differences = differences_of(inventory.runs);
  for (size_t index = 0; index < inventory.runs.size(); ++index) {
    Json& fields = items.emplace_back(report_fields(inventory.runs[index]));
    if (inventory.is_list) fields["differences"] = differences[index];
  }
  return inventory.is_list ? Json::list(items) : items[0];
}

std::string lay_out_facts(const NamedTexts& facts) {
  TableRows rows;
  for (const auto& [name, text] : facts) {
    std::string shown_name = name;
    for (const std::string& line : split_text(text, '\n')) rows.push_back({"", std::exchange(shown_name, ""), line});
  }
  return lay_out_table(rows, 3);
}

}  // namespace delta::ml
