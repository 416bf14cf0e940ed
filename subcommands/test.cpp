// delta test: scores a model against labels.
#include "base/log.h"
#include "base/wording.h"
#include "ml/metrics/score_report.h"
#include "ml/options/data_options.h"
#include "ml/prediction/model_config.h"
#include "ml/prediction/scoring.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

// A wider matrix would not fit a terminal.
constexpr size_t kMostClassesInMatrix = 10;

void run(const Invocation& invocation) {
  const config::Config config = invocation.load_config();
  if (!ml::names_data(config, ml::kTestData)) {
    throw UsageError("there is no test data", "give --image and --label, or a config with a test: section");
  }
  const ml::Model model = ml::load_model_for(invocation.model(config), config);
  const ml::Dataset dataset =
      ml::survey_scoring_data(ml::dataset_settings(config, ml::kTestData), model.inputs, model.classes, "test");
  Engine engine = ml::engine_for(model, config);
  const ml::ConfusionMatrix confusion = ml::score_dataset(engine, model, dataset, "testing").confusion;

  if (const int64_t unscored = dataset.labelled_pixels() - ml::compute_scores(confusion).pixels; unscored > 0) {
    log::note("The margin that the network cuts off holds " + count_of(unscored, "labelled pixel") + ", not scored");
  }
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
  flags.push_back({.name = "--json", .help = "Prints the scores as JSON."});
  return {.name = "test",
          .summary = "Scores MODEL, or the config's newest run, on the test section or --image and --label.",
          .usage = "[MODEL] [CONFIG...] [--image PATH --label PATH]",
          .flags = flags + debug_flags(),
          .most_operands = 1,
          .run = run};
}

}  // namespace delta::cli
