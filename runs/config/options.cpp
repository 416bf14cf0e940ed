#include "runs/config/options.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/system/machine.h"
#include "cluster/jobs/job_options.h"
#include "config/layering.h"
#include "config/scope.h"
#include "config/secrets.h"
#include "ml/options/data_options.h"
#include "ml/options/debug_options.h"
#include "ml/options/output_options.h"
#include "ml/options/training_options.h"
#include "nasa/nasa_options.h"
#include "runs/checkpoints/checkpoint_options.h"
#include "runs/tracking/tracking_options.h"

namespace delta::ml {

std::vector<std::string> inheriting_sections() {
  return {kValidationData.images, kValidationData.labels, kTestData.images, kTestData.labels, kEvaluationData.images};
}

const config::Option<int64_t> option::kThreads(
    config::integer(1, 1024), {.key = "general.threads",
                               .help = "Threads that compute; all cores when unset. Results do not depend on it.",
                               .flag = "--threads"});

const config::Schema& config_schema() {
  static const config::Schema schema = [] {
    config::Schema all{&config::kInclude, &config::kSettings, &option::kTemplates, &option::kThreads,
                       &config::kResolved};
    declare_training_data(all);
    declare_training(all);
    declare_checkpoints(all);
    declare_scoring_data(all, kValidationData);
    declare_scoring_data(all, kTestData);
    declare_evaluation(all);
    all.add("", output_options());
    declare_nasa_keys(all);
    declare_tracking(all);
    declare_job(all);
    all.add("", debug_options());
    return all;
  }();
  return schema;
}

config::Config shareable(config::Config config) {
  const config::Value settings =
      config::with_secret_settings_hidden(config.value(config::kSettings), config.resolved());
  make_tracking_shareable(config);
  config::hide_secrets(config);
  config.apply(config::kSettings.key, settings);
  return config;
}

config::Value resolved_config(config::Config config) {
  config = shareable(std::move(config));
  config.replace(config::kResolved, true);
  // The next machine may have another number of cores.
  config.replace(option::kThreads, {});
  config.replace(option::kStopAfter, {});
  config.replace(config::kSettings, {});
  for (const config::AnyOption* option : debug_options()) config.replace(*option, {});
  return config::with_expressions_escaped(config.resolved(inheriting_sections()));
}

bool is_incidental(std::string_view key) {
  static constexpr std::array kSections = {"include",
                                           "settings",
                                           "general",
                                           "debug",
                                           "mlflow",
                                           "tensorboard",
                                           "job",
                                           "classify",
                                           "evaluate",
                                           "io.cache",
                                           "io.threads",
                                           "train.checkpoint",
                                           "train.stop_after",
                                           "train.log_every_steps"};
  return std::ranges::any_of(kSections, [&](std::string_view section) {
    return key.starts_with(section) && (key.size() == section.size() || key[section.size()] == '.');
  });
}

std::string config_reference() {
  std::vector<config::Schema::Entry> entries = config_schema().entries();
  for (const std::string& section : inheriting_sections()) {
    std::erase_if(entries, [&](const config::Schema::Entry& entry) { return entry.section == section; });
  }
  return config::reference_table(entries);
}

int thread_count(const config::Config& config) {
  return static_cast<int>(config.find(option::kThreads).value_or(available_cores()));
}

}  // namespace delta::ml
