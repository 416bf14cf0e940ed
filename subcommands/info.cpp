// delta info: describes models and runs, and compares runs.
#include <fmt/core.h>

#include <limits>

#include "runs/folder/run_files.h"
#include "subcommands/commands.h"
#include "workflows/inspection/info.h"

namespace delta::cli {
namespace {

void run_info(const Invocation& invocation) {
  if (invocation.operands.empty() && !std::filesystem::is_directory(ml::kRunsFolder)) {
    throw UsageError(fmt::format("nothing is named, and there is no {}/ folder here", ml::kRunsFolder),
                     "name a model, a run folder or a folder of runs");
  }
  std::vector<std::filesystem::path> paths(invocation.operands.begin(), invocation.operands.end());
  if (paths.empty()) paths = {ml::kRunsFolder};
  const ml::Inventory inventory = ml::take_inventory(paths);
  invocation.has("--json") ? print_json(report_fields(inventory)) : print(report_text(inventory));
}

}  // namespace

Command info_command() {
  return {.name = "info",
          .summary = "Describes a model or a run, or compares several runs; by default those in runs/.",
          .usage = "[MODEL|RUN|FOLDER...]",
          .flags = {json_flag()},
          .most_operands = std::numeric_limits<size_t>::max(),
          .takes_config = false,
          .run = run_info};
}

}  // namespace delta::cli
