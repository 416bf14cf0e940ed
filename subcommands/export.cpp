// delta export: converts a model between the .delta, .h5 and .onnx formats.
#include <fmt/core.h>

#include "base/log.h"
#include "subcommands/commands.h"
#include "workflows/export/export.h"

namespace delta::cli {
namespace {

void run_export(const Invocation& invocation) {
  const ml::ExportResult result =
      ml::export_model({.model = invocation.operands[0],
                        .output = invocation.operands[1],
                        .config = invocation.has_config() ? std::optional(invocation.load_config()) : std::nullopt,
                        .overwrite = invocation.overwrite()});
  log::note(fmt::format("Wrote {}.", invocation.operands[1]));
  if (result.needs_config) {
    log::note("Like its source, it takes its preprocessing from a config. Export it with that config to store it.");
  }
}

}  // namespace

Command export_command() {
  return {.name = "export",
          .summary = "Converts a model to a .delta file, a Keras .h5 file or an .onnx file.",
          .usage = "MODEL OUTPUT [CONFIG...]",
          .least_operands = 2,
          .most_operands = 2,
          .run = run_export};
}

}  // namespace delta::cli
