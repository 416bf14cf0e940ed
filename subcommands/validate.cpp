// delta validate: checks the data as training would, and says what each image holds.
#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/wording.h"
#include "config/json.h"
#include "ml/options/data_options.h"
#include "subcommands/commands.h"
#include "workflows/inspection/data_report.h"

namespace delta::cli {
namespace {

using config::Value;
using Sets = std::vector<std::pair<std::string, ml::Dataset>>;

void log_fault(const Error& error) { log::error(error.what(), error.hint()); }

ml::Dataset survey(const config::Config& config, const ml::DataSections& sections, const std::string& purpose,
                   bool has_labels, const Sets& earlier) {
  ml::DatasetSettings settings =
      has_labels ? ml::dataset_settings(config, sections) : ml::unlabelled_dataset_settings(config, sections);
  settings.on_fault = log_fault;
  settings.surveys_all_ground = true;
  if (earlier.empty()) return has_labels ? ml::survey_training_data(settings) : ml::survey_unlabelled_data(settings);
  const ml::Dataset& training = earlier[0].second;
  return has_labels ? ml::survey_scoring_data(settings, training.inputs, training.classes, purpose)
                    : ml::survey_unlabelled_data(settings, training.inputs, purpose);
}

Value check_sets(const config::Config& config, bool has_labels, const std::function<void(const std::string&)>& show) {
  Value report = Value::map({{"sets", Value::map()}, {"overlaps", Value::list()}});
  Sets sets;
  for (const auto& [purpose, sections] :
       {std::pair("training", ml::kTrainingData), {"validation", ml::kValidationData}, {"test", ml::kTestData}}) {
    if (!sets.empty() && !ml::names_data(config, sections)) continue;
    try {
      sets.emplace_back(purpose, survey(config, sections, purpose, has_labels, sets));
      report["sets"][purpose] = ml::report_dataset(sets.back().second, purpose, show);
    } catch (const Error& error) {
      log_fault(error);
      // The others are read with the training's bands and classes.
      if (sets.empty()) break;
    }
  }
  for (auto scored = sets.begin(); scored != sets.end(); ++scored) {
    for (auto other = sets.begin(); other != scored; ++other) {
      const std::vector<ml::Overlap> overlaps = ml::find_overlaps(scored->second, other->second);
      std::ranges::move(ml::report_overlaps(overlaps, scored->first, other->first, show).items(),
                        std::back_inserter(report["overlaps"].items()));
      ml::warn_of_overlaps(overlaps, scored->second, scored->first, other->first);
    }
  }
  return report;
}

void run(const Invocation& invocation) {
  warn_of_training_flags(invocation);
  config::Config config = invocation.load_config();
  // Whether training would need a factor for such images depends on the network, which is no concern here.
  if (!ml::unlabelled_dataset_settings(config, ml::kTrainingData).preprocessing) {
    config.plan(ml::option::kPreprocess, config::Value::list());
  }
  const bool has_labels = !ml::unlabelled_dataset_settings(config, ml::kTrainingData).labels.selection.empty();
  if (!has_labels) log::note("No labels specified, so only the images are checked");

  const log::Findings log;
  const bool as_json = invocation.has("--json");
  Value report = check_sets(config, has_labels, [&](const std::string& text) { print(as_json ? "" : text); });
  const std::vector<log::Finding> findings = log.all();
  report["findings"] = Value::list();
  for (const log::Finding& finding : findings) {
    report["findings"].items().push_back(Value::map(
        {{"kind", finding.is_error ? "error" : "warning"}, {"message", finding.message}, {"hint", finding.hint}}));
  }
  if (as_json) print_json(report);
  const int64_t errors = std::ranges::count(findings, true, &log::Finding::is_error);
  if (errors > 0) throw Error(fmt::format("the data has {}, shown above", count_of(errors, "fault")));
  if (!as_json) print("Validation successful.\n");
}

}  // namespace

Command validate_command() {
  std::vector<Flag> flags = data_flags(ml::kTrainingData);
  flags.push_back(json_flag());
  return {.name = "validate",
          .summary = "Checks images and labels, says what each holds, and lists every fault.",
          .usage = "[CONFIG...] [--image PATH --label PATH]",
          .flags = flags,
          .takes_nasa_flags = true,
          .run = run};
}

}  // namespace delta::cli
