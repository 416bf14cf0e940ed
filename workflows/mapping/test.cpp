#include "workflows/mapping/test.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/wording.h"
#include "cluster/shards/rank_share.h"
#include "imagery/gdal/input_changes.h"
#include "ml/options/data_options.h"
#include "ml/prediction/scoring.h"
#include "workflows/mapping/model_config.h"

namespace delta::ml {
namespace {

void note_unscored_pixels(const Dataset& dataset, const OutputDescription& output, const ConfusionMatrix& confusion) {
  int64_t pixels = dataset.labelled_pixels() - compute_scores(confusion).pixels;
  for (size_t index = 0; index < output.targets.size(); ++index) {
    if (!output.targets[index].empty() || dataset.class_pixels[index] == 0) continue;
    log::note(
        fmt::format("The class '{}' is not scored, as the loss mapped it to nodata", dataset.classes[index].name));
    pixels -= dataset.class_pixels[index];
  }
  if (pixels <= 0) return;
  log::note("The margin that the network cuts off holds " + count_of(pixels, "labelled pixel") + ", not scored");
}

}  // namespace

void check_has_test_data(const config::Config& config) {
  if (names_data(config, kTestData)) return;
  throw Error("there is no test data", "give --image and --label, or a config with a test: section");
}

TestResult test(const TestRequest& request) {
  return test(load_model_for(request.model, request.config), request.config);
}

TestResult test(const Model& model, const config::Config& config) {
  check_has_test_data(config);
  const imagery::WatchedInputs inputs;
  const TaskPtr& task = model.output.task;
  const Dataset dataset =
      survey_scoring_data(dataset_settings(config, kTestData, task), model.inputs, model.classes, "test");
  const Averaging averaging =
      averaging_for(model, config, [&](const std::string& path) { return load_model_for(path, config); });
  // Partners reopen the first model's scenes, which in these cases have extra bands or have lost their scale.
  if (!averaging.partners.empty() && (!model.inputs.indices.empty() || model.inputs.raw_values)) {
    throw Error("in a test of several models, the first can have no band indices, and cannot be NASA DELTA's",
                "name another of them first");
  }
  Engine engine = engine_for(model, config);
  const Evaluation evaluation =
      score_dataset(engine, model, dataset, {.title = "testing", .averaging = averaging, .share = &rank_share()});
  inputs.check();
  if (task->uses_labels) note_unscored_pixels(dataset, model.output, evaluation.confusion);
  return {task, model.classes, evaluation};
}

}  // namespace delta::ml
