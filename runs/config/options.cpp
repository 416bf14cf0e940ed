#include "runs/config/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/shared_work.h"
#include "cluster/jobs/job_options.h"
#include "config/layers/layering.h"
#include "config/secrets.h"
#include "config/yaml.h"
#include "ml/options/data_options.h"
#include "ml/options/output_options.h"
#include "ml/options/place_options.h"
#include "ml/options/review_options.h"
#include "ml/options/training_options.h"
#include "nasa/nasa_options.h"
#include "runs/config/checkpoint_options.h"
#include "runs/config/tracking_options.h"

namespace delta::ml {

const config::Schema& config_schema() {
  static const config::Schema schema = [] {
    config::Schema all{&config::kInclude, &config::kSettings,   &option::kTemplates, &option::kThreads,
                       &option::kGpus,    &option::kCudaGraphs, &config::kResolved};
    declare_training_data(all);
    declare_training(all);
    declare_checkpoints(all);
    declare_scoring_data(all, kValidationData);
    declare_scoring_data(all, kTestData);
    declare_evaluation(all);
    all.add("", output_options());
    all.add("", review_options());
    declare_places(all);
    declare_nasa_keys(all);
    declare_tracking(all);
    declare_job(all);
    all.add("", debug_options());
    return all;
  }();
  return schema;
}

config::Config put_into_effect(config::Config config) {
  heed_nasa_keys(config);
  set_sharing_threads(thread_count(config));
  return config;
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
  // The next machine may have another number of cores.
  config.replace(option::kThreads, {});
  config.replace(option::kStopAfter, {});
  for (const config::AnyOption* option : debug_options()) config.replace(*option, {});
  return self_contained(std::move(config));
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
                                           "review",
                                           "io.cache",
                                           "io.threads",
                                           "train.checkpoint",
                                           "train.stop_after",
                                           "train.log_every_steps"};
  return std::ranges::any_of(kSections, [&](std::string_view section) {
    return key.starts_with(section) && (key.size() == section.size() || key[section.size()] == '.');
  });
}

std::string describe_difference(const config::Value& before, const config::Value& now) {
  constexpr size_t kShown = 70;
  constexpr size_t kLeadIn = 30;
  const auto text_of = [](const config::Value& value) {
    return value.is_null() ? "unset" : config::to_yaml_line(config::with_secrets_hidden(value));
  };
  const std::string first = text_of(before);
  const std::string second = text_of(now);
  const size_t common = std::ranges::mismatch(first, second).in1 - first.begin();
  const size_t start =
      std::max(first.size(), second.size()) > kShown && common > kLeadIn ? first.rfind(' ', common - kLeadIn) + 1 : 0;
  const auto part_of = [&](const std::string& text) {
    const size_t end = text.find(' ', start + kShown);
    return (start > 0 ? "... " : "") + text.substr(start, end - start) + (end != std::string::npos ? " ..." : "");
  };
  return fmt::format("{} -> {}", part_of(first), part_of(second));
}

std::string config_reference() {
  std::vector<config::Schema::Entry> entries = config_schema().entries();
  for (const std::string& section : inheriting_sections()) {
    std::erase_if(entries, [&](const config::Schema::Entry& entry) { return entry.section == section; });
  }
  return config::reference_table(entries);
}

}  // namespace delta::ml
