// delta evaluate: classifies the images of a config's evaluate section.
#include "ml/options/data_options.h"
#include "nasa/nasa_options.h"
#include "subcommands/commands.h"
#include "subcommands/mapping.h"

namespace delta::cli {
namespace {

void run(const Invocation& invocation) {
  const config::Config config = invocation.load_config();
  if (!ml::names_data(config, ml::kEvaluationData)) {
    throw Error("there are no images to evaluate", "give a config with 'evaluate: {images: scenes, output: maps}'");
  }
  write_maps(invocation, config, ml::kEvaluationData, invocation.model(config), config);
}

}  // namespace

Command evaluate_command() {
  return {.name = "evaluate",
          .summary = "Classifies the config's evaluate section, with MODEL or the config's newest run.",
          .usage = "[MODEL] CONFIG... [-o MAP]",
          .flags = output_flags() + std::vector{flag_of(ml::option::kOverlap, "N")} + data_flags(ml::kEvaluationData) +
                   debug_flags(),
          .most_operands = 1,
          .run = run};
}

}  // namespace delta::cli
