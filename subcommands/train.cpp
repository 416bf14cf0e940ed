// delta train: trains a model on labelled images.
#include "ml/training/train.h"

#include <fmt/core.h>

#include "ml/metrics/score_report.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

void run(const Invocation& invocation) {
  const ml::TrainingOutputs outputs{.run_folder = invocation.text("--output-dir").value_or(""),
                                    .configs = invocation.layers.files,
                                    .model = invocation.text("--output").value_or(""),
                                    .overwrite = invocation.overwrite()};
  const ml::TrainingResult result = ml::train(invocation.load_config(), outputs);

  if (result.validation) print("Validation scores:\n" + ml::score_table(*result.validation, result.classes) + "\n");
  if (result.test) print("Test scores:\n" + ml::score_table(*result.test, result.classes) + "\n");
  print(fmt::format("Run:   {}\nModel: {}\n", result.run_folder.string(), result.model.string()));
}

}  // namespace

Command train_command() {
  const std::vector<Flag> flags = {
      {"--output", "MODEL", "Saves the model here as well as in the run folder.", "-o"},
      {"--output-dir", "DIR", "The run folder, new or empty; runs/<config>-<time> by default."},
      flag_of(ml::option::kEpochs, "N"),
      flag_of(ml::option::kStepsPerEpoch, "N"),
      flag_of(ml::option::kTimeLimit, "TIME"),
      flag_of(ml::option::kBatchSize, "N"),
      flag_of(ml::option::kSeed, "N")};
  return {.name = "train",
          .summary = "Trains a model on labelled images.",
          .usage = "[CONFIG...] [--image PATH --label PATH] [-o MODEL]",
          .flags = flags + data_flags(ml::kTrainingData) + debug_flags(),
          .run = run};
}

}  // namespace delta::cli
