// delta data: shows a batch as the network gets it.
#include <fmt/core.h>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "subcommands/commands.h"
#include "workflows/inspection/batch_preview.h"

namespace delta::cli {
namespace {

namespace fs = std::filesystem;

// One looks at batches again and again, so a name that the user did not give gets a number rather than an error.
fs::path sheet_path(const Invocation& invocation, ml::Target target) {
  fs::path path = invocation.text("--output").value_or("");
  if (!path.empty() && lower_case(path.extension().string()) != ".png") {
    throw UsageError(fmt::format("cannot write '{}': the sheet is a PNG picture", path.string()),
                     "end the name in .png");
  }
  const std::string config = invocation.layers.files.empty() ? "data" : invocation.layers.files.back().stem().string();
  for (int serial = 1; path.empty(); ++serial) {
    path = fmt::format("{}_{}{}.png", config, ml::name_of(target), serial == 1 ? "" : fmt::format("_{}", serial));
    if (path_exists(path) && !invocation.overwrite()) path.clear();
  }
  check_output(path, invocation.overwrite());
  return path;
}

void run_data(const Invocation& invocation) {
  const std::string named =
      invocation.choice("--target", {"train", "validate", "test", "evaluate", "auto"}).value_or("auto");
  const int64_t step = invocation.integer("--batch", 1, 1'000'000'000).value_or(1) - 1;
  const bool assembles = invocation.has("--assemble");
  for (const Flag& flag : debug_flags()) {
    if (invocation.has(flag.name) && !assembles)
      throw UsageError(flag.name + " needs a network that runs", "add --assemble");
  }
  const config::Config config = invocation.load_config();
  const ml::Target target =
      ml::target_named(named).value_or(ml::first_target_with_data(config).value_or(ml::Target::train));
  const ml::BatchPreview preview = ml::preview_batch(
      config, {target, step, sheet_path(invocation, target), invocation.text("--rgb").value_or(""), assembles});
  invocation.has("--json") ? print_json(report_fields(preview)) : print(report_text(preview));
}

}  // namespace

Command data_command() {
  std::vector<Flag> flags = {
      {"--target", "WHAT",
       "train, validate, test, evaluate, or auto: the first of train, test and evaluate with data."},
      flag_of(ml::option::kAutoencoder, ""),
      {"--assemble", "", "Also builds the network and its loss, and runs the batch through them."},
      {"--output", "SHEET.png", "The picture of the samples; <config>_<target>.png by default.", "-o"},
      {"--batch", "N", "Which batch; 1 is that of the first training step."},
      {"--rgb", "R,G,B", "The bands that the picture shows, by number or name."},
      flag_of(ml::option::kBatchSize, "N"),
      flag_of(ml::option::kSeed, "N"),
      json_flag()};
  return {.name = "data",
          .summary = "Prints a batch and draws its samples and labels, as the network gets them.",
          .usage = "[CONFIG...] [--target WHAT] [--assemble] [-o SHEET.png]",
          .flags = flags + data_flags(ml::kTrainingData) + debug_flags(),
          .other_name = "visualize",
          .takes_nasa_flags = true,
          .run = run_data};
}

}  // namespace delta::cli
