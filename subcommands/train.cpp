// delta train: trains a model on labelled images, or an autoencoder on any.
#include "ml/training/train.h"

#include <fmt/core.h>

#include <chrono>

#include "base/wording.h"
#include "imagery/files.h"
#include "ml/metrics/score_report.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

constexpr const char* kUsage = "[CONFIG...] [--image PATH --label PATH] [--autoencoder] [-o MODEL | MODEL]";
// What --resume is given when no word follows it. No file has this name.
constexpr const char* kNewestRun = "/";

// The word is written over, so one that was meant as a config or an image must not pass.
std::filesystem::path model_to_replace(const Invocation& invocation) {
  const std::filesystem::path path = invocation.operands[0];
  const std::string extension = lower_case(path.extension().string());
  if (extension.starts_with(".y") || imagery::has_raster_extension(path) || invocation.has("--output")) {
    throw UsageError(
        fmt::format("'delta train' did not expect '{}'", path.string()),
        fmt::format("a config's name ends in .yaml, and a glob needs quotes; usage: delta train {}", kUsage));
  }
  return path.has_filename() ? path : path.parent_path();
}

void run(const Invocation& invocation) {
  const auto start = std::chrono::steady_clock::now();
  if (invocation.has("--resume") && invocation.has("--init")) {
    throw UsageError("--resume and --init each name the model to start from", "give one of them");
  }
  if (invocation.text("--resume") == kNewestRun) {
    throw UsageError("--resume needs a model, since a run cannot be continued exactly yet",
                     "write --resume MODEL, or start from a run's model with --init RUN");
  }
  const bool replaces_model = !invocation.operands.empty();
  const ml::TrainingOutputs outputs{.run_folder = invocation.text("--output-dir").value_or(""),
                                    .configs = invocation.layers.files,
                                    .model = replaces_model
                                                 ? model_to_replace(invocation)
                                                 : std::filesystem::path(invocation.text("--output").value_or("")),
                                    .overwrite = invocation.overwrite(),
                                    .replaces_model = replaces_model};
  const ml::TrainingResult result = ml::train(invocation.load_config(), outputs);

  if (result.validation) print("Validation scores:\n" + ml::score_table(*result.validation, result.classes) + "\n");
  if (result.test) print("Test scores:\n" + ml::score_table(*result.test, result.classes) + "\n");
  if (result.validation_loss) print(fmt::format("Validation loss: {:.5g}\n", *result.validation_loss));
  if (result.test_loss) print(fmt::format("Test loss: {:.5g}\n", *result.test_loss));
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  print(fmt::format("Elapsed time = {:.2f}\n", elapsed.count()));
  print(fmt::format("Run:   {}\nModel: {}\n", result.run_folder.string(), result.model.string()));
}

}  // namespace

Command train_command() {
  Flag resume = flag_of(ml::option::kResumeModel, "MODEL");
  resume.implied_value = kNewestRun;
  const std::vector<Flag> flags = {
      {"--output", "MODEL", "Saves the model here as well as in the run folder; as HDF5 if it ends in .h5.", "-o"},
      {"--output-dir", "DIR", "The run folder, new or empty; runs/<config>-<time> by default."},
      flag_of(ml::option::kAutoencoder, ""),
      resume,
      flag_of(ml::option::kInit, "MODEL"),
      flag_of(ml::option::kEpochs, "N"),
      flag_of(ml::option::kStepsPerEpoch, "N"),
      flag_of(ml::option::kTimeLimit, "TIME"),
      flag_of(ml::option::kBatchSize, "N"),
      flag_of(ml::option::kSeed, "N"),
      flag_of(ml::option::kDisableMixedPrecision, "")};
  return {.name = "train",
          .summary = "Trains a model on labelled images, or an autoencoder on any.",
          .usage = kUsage,
          .flags = flags + data_flags(ml::kTrainingData) + debug_flags(),
          .most_operands = 1,
          .takes_nasa_flags = true,
          .run = run};
}

}  // namespace delta::cli
