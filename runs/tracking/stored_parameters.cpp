#include "runs/tracking/stored_parameters.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/wording.h"
#include "config/secrets.h"
#include "runs/config/options.h"
#include "runs/config/tracking_options.h"
#include "runs/tracking/mlflow_mirror.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Member;
using config::Value;

constexpr std::string_view kMlflowPrefix = "mlflow:";

bool is_whole_run(const std::vector<Member>& options) {
  return std::ranges::count(options, Member{config::kResolved.key, true}) > 0;
}

Parameters parameters_on_server(const Config& local, const std::string& source) {
  const std::optional<MlflowAccess> access = mlflow_access(local);
  if (!access) {
    throw Error(fmt::format("no MLflow server is named to get {} from", source),
                "set MLFLOW_TRACKING_URI or mlflow.uri");
  }
  MlflowClient client(*access, until_interrupted);
  try {
    return with_retries([&] { return fetch_parameters(client, source.substr(kMlflowPrefix.size())); });
  } catch (const MlflowFailure& failure) {
    if (!failure.is_unknown_id()) throw;
    throw Error(fmt::format("MLflow at {} has no run '{}'", client.uri(), source.substr(kMlflowPrefix.size())),
                "give the 32 digits that its page shows as Run ID");
  }
}

std::vector<Member> options_on_server(const Config& local, const std::string& source) {
  const GatheredOptions gathered = gather_options(parameters_on_server(local, source), config::Location::named(source));
  const std::string unknown = printable(join(gathered.unknown_keys));
  constexpr const char* kSpelling = "parameters are named as --set names keys, such as train.batch_size";
  if (gathered.options.empty()) {
    throw Error(fmt::format("{} has no parameter that is an option of delta{}", source,
                            unknown.empty() ? "" : ", only " + unknown),
                kSpelling);
  }
  if (!unknown.empty()) {
    log::warning(fmt::format("{} has parameters that are no options, and are left out: {}", source, unknown),
                 is_whole_run(gathered.options) ? "if a later version of delta made the run, use that" : kSpelling);
  }
  return gathered.options;
}

config::Layers incidental_part(const Config& local) {
  config::Layers layers;
  for (const config::Schema::Entry& entry : config_schema().entries()) {
    // A stored config has no use for variables, and its own must not be hidden by them.
    const bool is_spent = entry.option == &config::kSettings || entry.option == &config::kInclude;
    if (is_spent || !is_incidental(entry.key) || !local.is_set_by_user(*entry.option, entry.section)) continue;
    layers.overrides.push_back({entry.key, local.value(*entry.option, entry.section)});
  }
  return layers;
}

std::map<std::string, Value> values_of(Config config) {
  config = shareable(std::move(config));
  config.replace(config::kSettings, {});
  config.replace(config::kResolved, {});
  std::map<std::string, Value> values;
  for (Member& option : options_in(config.resolved(inheriting_sections())))
    values[option.key] = std::move(option.value);
  return values;
}

void print_changes(const Config& local, const Config& replaced, const std::string& source) {
  std::map<std::string, Value> before = values_of(local);
  std::map<std::string, Value> after = values_of(replaced);
  std::string lines;
  int64_t changes = 0;
  for (const config::Schema::Entry& entry : config_schema().entries()) {
    if (before[entry.key] == after[entry.key]) continue;
    lines += fmt::format("\n  {}: {}", entry.key, printable(describe_difference(before[entry.key], after[entry.key])));
    ++changes;
  }
  log::note(fmt::format("The parameters of {} change {}{}", source,
                        changes == 0 ? "nothing" : count_of(changes, "option") + ":", lines));
}

}  // namespace

Config with_stored_parameters(const config::Layers& layers, const std::string& source) {
  const Config local = config::load_layers(config_schema(), layers);
  const std::vector<Member> stored =
      source.starts_with(kMlflowPrefix) ? options_on_server(local, source) : options_in(read_run(source).config);
  const bool is_whole = is_whole_run(stored);
  config::Layers replacing = is_whole ? incidental_part(local) : layers;
  for (const Member& option : stored) {
    // A saved config escapes what looks like an expression. Other stored text is taken as it is.
    replacing.overrides.push_back({option.key, option.value, is_whole});
  }
  Config replaced = config::with_secrets_from(local, config::load_layers(config_schema(), replacing));
  // Credentials must not follow an address that someone else has stored, and a server has other names elsewhere.
  replaced.apply(option::kMlflowUri.key, local.value(option::kMlflowUri));
  replaced.apply(option::kMlflowEnabled.key, local.value(option::kMlflowEnabled));
  print_changes(local, replaced, source);
  return replaced;
}

}  // namespace delta::ml
