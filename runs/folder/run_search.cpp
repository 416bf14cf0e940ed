#include "runs/folder/run_search.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/collect.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/expressions/scope.h"
#include "config/secrets.h"
#include "ml/options/training_options.h"
#include "runs/config/options.h"
#include "runs/folder/run_folder.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Value;

std::set<fs::path> identities_of(const std::vector<fs::path>& paths) {
  std::set<fs::path> identities;
  for (const fs::path& path : paths) identities.insert(identity_of(path));
  return identities;
}

// What each setting that both have was `then`, if that differs, by its dotted name.
std::vector<config::Member> differences(const Value& then, const Value& now, bool only_from_flags) {
  std::vector<config::Member> found;
  for (const config::Member& setting : now.members()) {
    const Value* earlier = then.find(setting.key);
    if (earlier == nullptr || config::differ_only_in_secrets(*earlier, setting.value)) continue;
    if (setting.value.is_map()) {
      for (const config::Member& part : differences(*earlier, setting.value, only_from_flags))
        found.push_back({setting.key + "." + part.key, part.value});
    } else if (!only_from_flags || setting.value.location().line == 0) {
      found.push_back({setting.key, *earlier});
    }
  }
  return found;
}

struct FoundRun {
  fs::path folder;
  RunRecord record;
  bool has_same_configs;
};

std::vector<FoundRun> all_runs(const std::vector<fs::path>& configs) {
  const std::set<fs::path> wanted = identities_of(configs);
  std::set<fs::path> places = {identity_of("."), identity_of(kRunsFolder)};
  for (const fs::path& file : wanted)
    places.insert({file.parent_path(), identity_of(file.parent_path() / kRunsFolder)});
  std::vector<FoundRun> runs;
  for (const fs::path& place : places) {
    std::error_code unreachable;
    for (fs::directory_iterator entry(place, unreachable), end; entry != end; entry.increment(unreachable)) {
      try {
        const std::optional<RunRecord> record = read_record(entry->path());
        if (!record && !list_checkpoints(entry->path()).empty()) {
          const std::string name = entry->path().lexically_proximate(identity_of(".")).string();
          log::warning(fmt::format("'{}' has checkpoints, but its {} is damaged or missing, so it is passed over", name,
                                   kRunRecordName),
                       fmt::format("'delta train --resume {}' mends it", name));
        }
        if (!record) continue;
        runs.push_back(
            {entry->path().lexically_proximate(identity_of(".")), *record, identities_of(record->configs) == wanted});
      } catch (const Error& error) {
        log::warning(error.what(), error.hint());
      }
    }
  }
  std::ranges::sort(runs, {}, [](const FoundRun& run) { return run.record.started; });
  return runs;
}

// A run counts if it was made from these configs, or from only some of them, or from more.
std::vector<FoundRun> runs_of(const std::vector<fs::path>& configs) {
  // A run's own saved config stands for that run.
  for (const fs::path& file : configs) {
    const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
    const std::optional<RunRecord> record = file.filename() == kRunConfigName ? read_record(folder) : std::nullopt;
    if (record) return {{folder, *record, true}};
  }
  const std::set<fs::path> wanted = identities_of(configs);
  std::vector<FoundRun> runs = all_runs(configs);
  std::erase_if(runs, [&](const FoundRun& run) {
    const std::set<fs::path> used = identities_of(run.record.configs);
    const bool is_related =
        !used.empty() && (std::ranges::includes(used, wanted) || std::ranges::includes(wanted, used));
    return !run.has_same_configs && !is_related;
  });
  return runs;
}

// A run with the settings that --set gave comes first.
FoundRun newest_finished_run(const std::vector<fs::path>& configs, const Value& settings) {
  const std::vector<FoundRun> runs = runs_of(configs);
  const auto rank = [&](const FoundRun& run) {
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
  std::vector<std::string> changed;
  for (const config::Member& setting : differences(best->record.settings, settings, false))
    changed.push_back(fmt::format("{} was {}", setting.key, setting.value.describe()));
  if (!changed.empty()) log::warning("that run was made with other settings: " + join(changed), kNameIt);
  for (const FoundRun& run : runs) {
    if (!run.record.finished.empty() || run.record.started < best->record.started) continue;
    log::note(fmt::format("The later run {} has not finished", run.folder.string()));
  }
  return *best;
}

}  // namespace

std::vector<fs::path> runs_near(const std::vector<fs::path>& configs) {
  return collect(all_runs(configs), &FoundRun::folder);
}

fs::path first_model_of(const config::Config& config) {
  return config.find(option::kInit).value_or(config.find(option::kResumeModel).value_or(""));
}

fs::path model_name(const fs::path& model) { return (model.has_filename() ? model : model.parent_path()).filename(); }

std::optional<fs::path> newest_run(const std::vector<fs::path>& configs, const Value& settings,
                                   const fs::path& first_model) {
  std::optional<fs::path> newest;
  for (const FoundRun& run : runs_of(configs)) {
    if (!first_model.empty() && model_name(identity_of(first_model)) != model_name(run.record.first_model)) continue;
    if (run.has_same_configs && differences(run.record.settings, settings, true).empty()) newest = run.folder;
  }
  return newest;
}

fs::path run_of_configs(const config::Layers& layers, const config::Config& config) {
  const Value& settings = config.value(config::kSettings);
  const FoundRun found = newest_finished_run(layers.files, settings);
  const fs::path& run = found.folder;
  const std::vector<config::Member> others = differences(found.record.settings, settings, true);
  if (others.empty()) return run;

  // A setting may only say what is to be tested or mapped.
  config::Layers as_trained = layers;
  for (const config::Member& setting : others) {
    as_trained.overrides.push_back(
        {config::dotted(config::kSettings.key, setting.key), config::with_expressions_escaped(setting.value)});
  }
  const config::Config then = config::load_layers(config_schema(), as_trained);
  std::vector<std::string> keys;
  for (const config::Schema::Entry& entry : config_schema().entries()) {
    const bool is_trained_with = entry.key.starts_with("train.") || entry.key.starts_with("dataset.");
    if (is_trained_with && !is_incidental(entry.key) &&
        !config::differ_only_in_secrets(then.value(*entry.option, entry.section),
                                        config.value(*entry.option, entry.section))) {
      keys.push_back(entry.key);
    }
  }
  if (keys.empty()) return run;
  throw Error(fmt::format("no finished run has the settings that --set gives, and they change {}", join(keys)),
              fmt::format("train with them first, or name a run before the config, such as '{}'", run.string()));
}

}  // namespace delta::ml
