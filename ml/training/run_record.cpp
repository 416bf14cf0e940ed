#include "ml/training/run_record.h"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <set>
#include <tuple>

#include "base/atomic_file.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/json.h"
#include "config/text_file.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Value;

std::set<fs::path> identities_of(const std::vector<fs::path>& paths) {
  std::set<fs::path> identities;
  for (const fs::path& path : paths) identities.insert(identity_of(path));
  return identities;
}

// Other programs have files of this name too.
std::optional<RunRecord> read_record(const fs::path& folder) {
  std::error_code unreachable;
  if (!fs::is_regular_file(folder / kRunRecordName, unreachable)) return std::nullopt;
  try {
    Value fields = config::parse_json(config::read_text_file(folder / kRunRecordName, "record"));
    if (!fields.is_map()) return std::nullopt;
    RunRecord record{
        .settings = fields["settings"], .started = fields["started"].text(), .finished = fields["finished"].text()};
    for (const Value& name : fields["configs"].items()) record.configs.push_back(folder / name.text());
    return record;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// "depth was 3", for each setting that both have.
std::vector<std::string> differences(const Value& then, const Value& now, bool only_from_flags) {
  std::vector<std::string> found;
  for (const config::Member& setting : now.members()) {
    const Value* earlier = then.find(setting.key);
    if (earlier == nullptr || *earlier == setting.value) continue;
    if (setting.value.is_map()) {
      for (const std::string& part : differences(*earlier, setting.value, only_from_flags))
        found.push_back(setting.key + "." + part);
    } else if (!only_from_flags || setting.value.location().line == 0) {
      found.push_back(fmt::format("{} was {}", setting.key, earlier->describe()));
    }
  }
  return found;
}

struct Candidate {
  fs::path folder;
  RunRecord record;
  bool has_same_configs;
};

// A run counts if it was made from these configs, or from only some of them, or from more.
std::vector<Candidate> runs_of(const std::vector<fs::path>& configs) {
  const std::set<fs::path> wanted = identities_of(configs);
  std::set<fs::path> places = {identity_of("."), identity_of(kRunsFolder)};
  for (const fs::path& file : wanted)
    places.insert({file.parent_path(), identity_of(file.parent_path() / kRunsFolder)});
  std::vector<Candidate> runs;
  for (const fs::path& place : places) {
    std::error_code unreachable;
    for (fs::directory_iterator entry(place, unreachable), end; entry != end; entry.increment(unreachable)) {
      const std::optional<RunRecord> record = read_record(entry->path());
      if (!record || record->configs.empty()) continue;
      const std::set<fs::path> used = identities_of(record->configs);
      if (std::ranges::includes(used, wanted) || std::ranges::includes(wanted, used)) {
        runs.push_back({entry->path().lexically_proximate(identity_of(".")), *record, used == wanted});
      }
    }
  }
  return runs;
}

}  // namespace

std::string time_now() {
  const auto microseconds = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:06}Z", fmt::gmtime(static_cast<std::time_t>(microseconds / 1'000'000)),
                     microseconds % 1'000'000);
}

void save_record(const RunRecord& record, const fs::path& run_folder) {
  // Relative, so that a project can be moved as a whole.
  Value configs = Value::list();
  for (const fs::path& file : record.configs) {
    configs.items().emplace_back(identity_of(file).lexically_proximate(identity_of(run_folder)).string());
  }
  const Value finished = record.finished.empty() ? Value() : Value(record.finished);
  write_file(run_folder / kRunRecordName, config::to_json(Value::map({{"configs", configs},
                                                                      {"settings", record.settings},
                                                                      {"started", record.started},
                                                                      {"finished", finished}}),
                                                          2) +
                                              "\n");
}

fs::path newest_finished_run(const std::vector<fs::path>& configs, const Value& settings) {
  std::vector<Candidate> runs = runs_of(configs);
  // A run's own saved config stands for that run.
  for (const fs::path& file : configs) {
    const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
    const std::optional<RunRecord> record = file.filename() == kRunConfigName ? read_record(folder) : std::nullopt;
    if (record && !record->started.empty()) runs = {{folder, *record, true}};
  }
  const auto rank = [&](const Candidate& run) {
    const bool is_as_set = differences(run.record.settings, settings, true).empty();
    return std::tuple(!run.record.finished.empty(), run.has_same_configs, is_as_set, run.record.finished,
                      run.record.started);
  };
  const auto best = std::ranges::max_element(runs, {}, rank);
  const std::string name = configs.back().string();
  if (best == runs.end()) {
    throw Error(
        fmt::format("there is no finished run of '{}' here, beside it, or in their {}/ folders", name, kRunsFolder),
        "train it first, or name a model or a run folder before the config");
  }
  if (best->record.finished.empty()) {
    throw Error(fmt::format("no run of '{}' has finished", name),
                fmt::format("to use what '{}' has saved, name it before the config", best->folder.string()));
  }
  log::note(fmt::format("Using the run {} [MODEL]", best->folder.string()));
  constexpr const char* kNameIt = "train with this config first, or name the run that you mean";
  if (!best->has_same_configs) log::warning("that run was made from more or fewer configs than these", kNameIt);
  if (const auto changed = differences(best->record.settings, settings, false); !changed.empty()) {
    log::warning("that run was made with other settings: " + join(changed), kNameIt);
  }
  for (const Candidate& run : runs) {
    if (!run.record.finished.empty() || run.record.started < best->record.started) continue;
    log::note(fmt::format("The later run {} has not finished", run.folder.string()));
  }
  return best->folder;
}

}  // namespace delta::ml
