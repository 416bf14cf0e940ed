// delta dump: prints the config as delta understands it.
#include "config/json.h"
#include "subcommands/commands.h"
#include "workflows/inspection/config_dump.h"

namespace delta::cli {
namespace {

void print_indented(const config::Value& value) { print(config::to_json(value, 2) + "\n"); }

void run_dump(const Invocation& invocation) {
  if (const auto kind = invocation.choice("--schema", {"config", "network"})) {
    if (invocation.has("--plan") || invocation.has("--origins") || invocation.has("--params-from") ||
        invocation.has_config()) {
      throw UsageError("--schema describes every config, so it takes none, and no --plan or --origins",
                       "give it alone");
    }
    return print_indented(kind == "config" ? ml::config_json_schema() : ml::network_json_schema());
  }
  print_indented(ml::dump_config(invocation.load_training_config(), {.reads_data = invocation.has("--plan"),
                                                                     .with_origins = invocation.has("--origins")}));
}

}  // namespace

Command dump_command() {
  return {.name = "dump",
          .summary = "Prints the resolved config as JSON.",
          .usage = "[CONFIG...] [--origins] [--plan]",
          .flags = {{"--origins", "", "Gives each key with its value and the file and line, or flag, that set it."},
                    {"--plan", "", "Opens the data, and includes all that training would fit to it."},
                    {.name = "--schema",
                     .value_name = "[KIND]",
                     .help = "Prints a JSON Schema for editors: of a config, or of a network's file (network).",
                     .implied_value = "config"},
                    params_from_flag(),
                    {"--json", "", "Prints JSON, as it does anyway."}},
          .run = run_dump};
}

}  // namespace delta::cli
