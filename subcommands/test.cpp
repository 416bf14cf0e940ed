// delta test: scores a model against labels.
#include "workflows/mapping/test.h"

#include "config/json.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

void run_test(const Invocation& invocation) {
  const config::Config config = invocation.load_config();
  ml::check_has_test_data(config);
  const ml::TestResult result = ml::test({invocation.model(config), config, invocation.layers.overrides});
  // The scores of classes are too many for one line.
  const int indent = result.classes.empty() ? -1 : 2;
  print(invocation.has("--json") ? config::to_json(report_fields(result), indent) + "\n" : report_text(result));
}

}  // namespace

Command test_command() {
  std::vector<Flag> flags = data_flags(ml::kTestData);
  flags.push_back(json_flag());
  return {.name = "test",
          .summary = "Scores MODEL, or the config's newest run, on the test section or --image and --label.",
          .usage = "[MODEL] [CONFIG...] [--image PATH --label PATH]",
          .flags = flags + prediction_flags() + debug_flags(),
          .most_operands = 1,
          .run = run_test};
}

}  // namespace delta::cli
