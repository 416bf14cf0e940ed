// delta validate: checks the data as training would, and says what each image holds.
#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "subcommands/commands.h"
#include "workflows/inspection/data_check.h"

namespace delta::cli {
namespace {

void run_validate(const Invocation& invocation) {
  warn_of_training_flags(invocation);
  const bool as_json = invocation.has("--json");
  const auto show = [](const auto& part) { print(report_text(part)); };
  const ml::DataCheckRequest shown{[](const ml::CheckedSet& set) { print(last_scene_text(set)); }, show, show};
  const ml::DataCheck check = ml::check_data(invocation.load_config(), as_json ? ml::DataCheckRequest() : shown);
  if (as_json) print_json(report_fields(check));
  const int64_t errors = std::ranges::count(check.findings, true, &log::Finding::is_error);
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
          .run = run_validate};
}

}  // namespace delta::cli
