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

// A wider matrix would not fit a terminal.
constexpr size_t kMostClassesInMatrix = 10;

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

void test_autoencoder(const Invocation& invocation, const config::Config& config, const ml::Model& model) {
  const ml::Dataset dataset =
      ml::survey_unlabelled_data(ml::unlabelled_dataset_settings(config, ml::kTestData), model.inputs, "test");
  const ml::Evaluation errors = score(config, model, dataset);
  const int64_t pixels = errors.confusion.at(0, 0);
  if (!invocation.has("--json")) {
    return print(fmt::format("mean squared error {:.4g}, mean absolute error {:.4g}, over {}, after preprocessing\n",
                             errors.mean_squared_error, errors.mean_absolute_error, count_of(pixels, "valid pixel")));
  }
  print_json(config::Value::map({{"pixels", pixels},
                                 {"mean_squared_error", errors.mean_squared_error},
                                 {"mean_absolute_error", errors.mean_absolute_error}}));
}

void test_quantity(const Invocation& invocation, config::Config config, const ml::Model& model) {
  const std::string& name = model.output.quantity.name;
  config.plan(ml::option::kQuantity, name);
  const ml::Dataset dataset =
      ml::survey_scoring_data(ml::dataset_settings(config, ml::kTestData), model.inputs, {}, "test");
  const ml::Evaluation errors = score(config, model, dataset);
  const int64_t pixels = errors.confusion.at(0, 0);
  note_unscored(dataset.labelled_pixels() - pixels);
  const ml::Figures figures = pixels > 0 ? ml::quantity_figures(errors) : ml::Figures();
  config::Value scores = config::Value::map({{"quantity", name}, {"pixels", pixels}});
  TableRows table = {{"quantity", "pixels"}, {printable(name), format_count(pixels)}};
  for (const auto& [key, title] : {std::pair("rmse", "RMSE"), {"mae", "MAE"}, {"bias", "bias"}, {"r2", "R2"}}) {
    scores[key] = figures.contains(key) ? config::Value(figures.at(key)) : config::Value();
    table[0].emplace_back(title);
    table[1].push_back(figures.contains(key) ? fmt::format("{:.4g}", figures.at(key)) : "-");
  }
  print(invocation.has("--json") ? config::to_json(scores) + "\n" : lay_out_table(table));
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
  if (model.output.kind == ml::OutputDescription::Kind::reconstruction)
    return test_autoencoder(invocation, config, model);
  if (model.output.gives_quantity()) return test_quantity(invocation, config, model);
  const ml::Dataset dataset =
      ml::survey_scoring_data(ml::dataset_settings(config, ml::kTestData), model.inputs, model.classes, "test");
  const ml::ConfusionMatrix confusion = score(config, model, dataset).confusion;

  note_unscored(pixels_to_score(dataset, model.output) - ml::compute_scores(confusion).pixels);
  if (invocation.has("--json")) {
    print(ml::score_json(confusion, model.classes));
  } else {
    if (model.classes.size() <= kMostClassesInMatrix) print(ml::confusion_table(confusion, model.classes) + "\n");
    print(ml::score_table(confusion, model.classes));
  }
  ml::warn_if_collapsed(confusion, model.classes);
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
