// delta test: scores a model against labels.
#include <fmt/core.h>

#include "base/log.h"
#include "base/wording.h"
#include "config/json.h"
#include "imagery/gdal/input_changes.h"
#include "ml/metrics/score_report.h"
#include "ml/options/data_options.h"
#include "ml/options/output_options.h"
#include "ml/prediction/scoring.h"
#include "subcommands/commands.h"
#include "subcommands/mapping.h"
#include "workflows/mapping/model_config.h"

namespace delta::cli {
namespace {

void note_unscored(int64_t pixels) {
  if (pixels <= 0) return;
  log::note("The margin that the network cuts off holds " + count_of(pixels, "labelled pixel") + ", not scored");
}

ml::Evaluation score(const config::Config& config, const ml::Model& model, const ml::Dataset& dataset) {
  const ml::Averaging averaging =
      ml::averaging_for(model, config, [&](const std::string& path) { return ml::load_model_for(path, config); });
  Engine engine = ml::engine_for(model, config);
  ml::Evaluation evaluation = ml::score_dataset(engine, model, dataset, "testing", {}, averaging);
  imagery::check_inputs_unchanged();
  return evaluation;
}

// Without the classes that the model was not trained to tell.
int64_t pixels_to_score(const ml::Dataset& dataset, const ml::OutputDescription& output) {
  int64_t pixels = dataset.labelled_pixels();
  for (size_t index = 0; index < output.targets.size(); ++index) {
    if (!output.targets[index].empty() || dataset.class_pixels[index] == 0) continue;
    log::note(
        fmt::format("The class '{}' is not scored, as the loss mapped it to nodata", dataset.classes[index].name));
    pixels -= dataset.class_pixels[index];
  }
  return pixels;
}

void run(const Invocation& invocation) {
  config::Config config = invocation.load_config();
  // A config's evaluate section is for `delta evaluate`.
  for (const config::AnyOption* option : config::OptionList{&ml::option::kAverageViews, &ml::option::kPartners}) {
    if (!invocation.has(option->flag)) config.replace(*option, {});
  }
  if (!ml::names_data(config, ml::kTestData)) {
    throw Error("there is no test data", "give --image and --label, or a config with a test: section");
  }
  const ml::Model model = ml::load_model_for(invocation.model(config), config);
  const imagery::WatchedInputs inputs;
  const ml::Task& task = *model.output.task;
  task.record_in(config);
  const ml::Dataset dataset =
      task.uses_labels
          ? ml::survey_scoring_data(ml::dataset_settings(config, ml::kTestData), model.inputs, model.classes, "test")
          : ml::survey_unlabelled_data(ml::unlabelled_dataset_settings(config, ml::kTestData), model.inputs, "test");
  const ml::Evaluation evaluation = score(config, model, dataset);
  if (task.uses_labels)
    note_unscored(pixels_to_score(dataset, model.output) - ml::compute_scores(evaluation.confusion).pixels);
  // The scores of classes are too many for one line.
  const int indent = task.has_classes ? 2 : -1;
  print(invocation.has("--json") ? config::to_json(task.score_fields(evaluation, model.classes), indent) + "\n"
                                 : task.score_text(evaluation, model.classes));
  ml::warn_if_collapsed(evaluation.confusion, model.classes);
}

}  // namespace

Command test_command() {
  std::vector<Flag> flags = data_flags(ml::kTestData);
  flags.push_back(json_flag());
  return {.name = "test",
          .summary = "Scores MODEL, or the config's newest run, on the test section or --image and --label.",
          .usage = "[MODEL] [CONFIG...] [--image PATH --label PATH]",
          .flags = flags + averaging_flags() + debug_flags(),
          .most_operands = 1,
          .run = run};
}

}  // namespace delta::cli
