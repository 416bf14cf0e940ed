#include "runs/folder/run_choice.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/wording.h"
#include "config/expressions/scope.h"
#include "config/secrets.h"
#include "runs/config/options.h"
#include "runs/folder/run_record.h"
#include "runs/folder/run_search.h"

namespace delta::ml {

std::filesystem::path run_of_configs(const config::Layers& layers, const config::Config& config) {
  const config::Value& settings = config.value(config::kSettings);
  const std::filesystem::path run = newest_finished_run(layers.files, settings);
  const std::vector<config::Member> others = settings_unlike_flags(read_record(run).value().settings, settings);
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
