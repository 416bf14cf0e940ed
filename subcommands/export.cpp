// delta export: converts a model between the .delta, .h5 and .onnx formats.
#include <fmt/core.h>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "nasa/load_model.h"
#include "subcommands/commands.h"
#include "workflows/mapping/model_config.h"

namespace delta::cli {
namespace {

namespace fs = std::filesystem;

void check_target(const fs::path& model, const fs::path& output, bool overwrite) {
  if (!ml::names_hdf5(output) && !ml::names_onnx(output) && lower_case(output.extension().string()) != ".delta") {
    throw UsageError(fmt::format("the name '{}' does not say which format to write", output.string()),
                     "end it in .delta, .h5 or .onnx");
  }
  std::error_code absent;
  if (fs::equivalent(model, output, absent) || identity_of(model) == identity_of(output)) {
    throw Error(fmt::format("'{}' is the model itself", output.string()), "name another output");
  }
  check_output(output, overwrite);
}

void run(const Invocation& invocation) {
  const fs::path source = invocation.operands[0];
  const fs::path output = invocation.operands[1];
  check_target(source, output, invocation.overwrite());
  // Without a config, the default preprocessing would be stored as if it were known.
  const ml::Model model =
      invocation.has_config() ? ml::load_model_for(source, invocation.load_config()) : ml::load_model(source);
  ml::save_model(model, output);
  log::note(fmt::format("Wrote {}.", output.string()));
  if (model.is_foreign) {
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
          .run = run};
}

}  // namespace delta::cli
