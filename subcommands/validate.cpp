// delta validate: checks the data as training would, and says what each image holds.
#include <fmt/core.h>

#include "base/log.h"
#include "ml/data/dataset_report.h"
#include "ml/options/data_options.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

void report(const char* purpose, const ml::Dataset& dataset) {
  for (const ml::LabelledScene& scene : dataset.scenes) print(ml::describe_scene(scene, dataset) + "\n");
  print(fmt::format("The {} data: {}\n", purpose, ml::describe_dataset(dataset)));
}

void run(const Invocation& invocation) {
  config::Config config = invocation.load_config();
  // Whether training would need a factor for such images depends on the network, which is no concern here.
  if (!ml::unlabelled_dataset_settings(config, ml::kTrainingData).preprocessing) {
    config.plan(ml::option::kPreprocess, config::Value::list());
  }
  const ml::DatasetSettings images = ml::unlabelled_dataset_settings(config, ml::kTrainingData);
  const bool has_labels = !images.labels.selection.empty();
  if (!has_labels) log::note("No labels specified, so only the images are checked");
  const ml::Dataset training = has_labels ? ml::survey_training_data(ml::dataset_settings(config, ml::kTrainingData))
                                          : ml::survey_unlabelled_data(images);
  report("training", training);

  for (const auto& [purpose, sections] : {std::pair("validation", ml::kValidationData), {"test", ml::kTestData}}) {
    if (!ml::names_data(config, sections)) continue;
    report(purpose, has_labels ? ml::survey_scoring_data(ml::dataset_settings(config, sections), training.inputs,
                                                         training.classes, purpose)
                               : ml::survey_unlabelled_data(ml::unlabelled_dataset_settings(config, sections),
                                                            training.inputs, purpose));
  }
  print("Validation successful.\n");
}

}  // namespace

Command validate_command() {
  return {.name = "validate",
          .summary = "Checks images and labels, and prints each image's class shares and band statistics.",
          .usage = "[CONFIG...] [--image PATH --label PATH]",
          .flags = data_flags(ml::kTrainingData),
          .takes_nasa_flags = true,
          .run = run};
}

}  // namespace delta::cli
