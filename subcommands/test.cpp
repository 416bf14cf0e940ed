// delta test: scores a model against labels.
#include "workflows/mapping/test.h"

#include "config/json.h"
#include "ml/metrics/score_report.h"
#include "ml/options/output_options.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

void run_test(const Invocation& invocation) {
  config::Config config = invocation.load_config();
  // A config's evaluate section is for `delta evaluate`.
  for (const config::AnyOption* option : config::OptionList{&ml::option::kAverageViews, &ml::option::kPartners}) {
    if (!invocation.has(option->flag)) config.replace(*option, {});
  }
  ml::check_has_test_data(config);
  const auto [task, classes, evaluation] = ml::test({invocation.model(config), config});
  // The scores of classes are too many for one line.
  const int indent = classes.empty() ? -1 : 2;
  print(invocation.has("--json") ? config::to_json(task->score_fields(evaluation, classes), indent) + "\n"
                                 : task->score_text(evaluation, classes));
  ml::warn_if_collapsed(evaluation.confusion, classes);
}

}  // namespace

Command test_command() {
  std::vector<Flag> flags = data_flags(ml::kTestData);
  flags.push_back(json_flag());
  return {.name = "test",
          .summary = "Scores MODEL, or the config's newest run, on the test section or --image and --label.",
          .usage = "[MODEL] [CONFIG...] [--image PATH --label PATH]",
          .flags = flags + averaging_flags() + debug_flags(),
          .most_operands = 1,
          .run = run_test};
}

}  // namespace delta::cli
