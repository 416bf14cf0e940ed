#include "workflows/mapping/test.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/wording.h"
#include "cluster/shards/rank_share.h"
#include "imagery/gdal/input_changes.h"
#include "imagery/gdal/locations.h"
#include "ml/metrics/score_report.h"
#include "ml/options/data_options.h"
#include "ml/options/output_options.h"
#include "ml/prediction/scoring.h"
#include "workflows/mapping/class_thresholds.h"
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

config::Config without_evaluation_of_files(const TestRequest& request) {
  config::Config config = request.config;
  for (const config::AnyOption* wanted :
       config::OptionList{&option::kAverageViews, &option::kPartners, &option::kThresholds}) {
    if (std::ranges::count(request.overrides, wanted->key, &config::Override::key) == 0) config.replace(*wanted, {});
  }
  return config;
}

ImageScores scores_of_image(const PixelSums& sums, const Evidence& evidence, bool has_classes) {
  if (!has_classes) return {.pixels = static_cast<int64_t>(sums[kScoredPixels]), .figures = error_figures(sums)};
  const Scores scores = compute_scores(sums);
  ImageScores image{.pixels = scores.pixels, .classes = scores.classes, .scarce = scarce_classes(scores, evidence)};
  if (scores.accuracy) image.figures["accuracy"] = *scores.accuracy;
  if (const std::optional<double> mean = mean_iou_without(scores, image.scarce)) image.figures["mean_iou"] = *mean;
  return image;
}

std::vector<ImageScores> worst_first(const Dataset& dataset, const Evaluation& evaluation, bool has_classes) {
  std::vector<ImageScores> images;
  for (size_t scene = 0; scene < dataset.scenes.size(); ++scene) {
    images.push_back(scores_of_image(evaluation.scenes[scene], evaluation.evidence, has_classes));
    images.back().image = imagery::public_name(dataset.scenes[scene].image->path()).string();
    images.back().unfamiliar_share = dataset.scenes[scene].unfamiliar_share;
  }
  std::erase_if(images, [](const ImageScores& image) { return image.pixels == 0; });
  std::ranges::stable_sort(images, {}, [&](const ImageScores& image) {
    return has_classes ? image.figures.at("accuracy") : -image.figures.at("rmse");
  });
  return images;
}

std::vector<std::optional<ThresholdScores>> best_thresholds(const ThresholdSearch& search,
                                                            const Evaluation& evaluation) {
  std::vector<std::optional<ThresholdScores>> best;
  for (int index = 0; index < evaluation.confusion.classes(); ++index) best.push_back(search.best(index));
  for (const int index : scarce_classes(compute_scores(evaluation.confusion), evaluation.evidence)) best[index].reset();
  return best;
}

std::optional<int64_t> count_trained_pixels(Dataset dataset, const Model& model, const Averaging& averaging) {
  if (!dataset.task->uses_labels) return std::nullopt;
  TrainedGround ground = model.trained_ground;
  for (const std::shared_ptr<const Model>& partner : averaging.partners) ground.add(partner->trained_ground);
  const int64_t pixels = take_trained_labels(dataset, ground).labelled_pixels();
  return pixels > 0 || ground.is_complete ? std::optional(pixels) : std::nullopt;
}

void warn_of_trained_pixels(int64_t trained, int64_t labelled) {
  // The record has a rim, which touches a test area that only borders on the training labels.
  constexpr int64_t kPixelsForEachInRim = 100;
  if (trained * kPixelsForEachInRim <= labelled) return;
  log::warning(fmt::format("{} of the {} lie on ground that the model was trained on, so the scores flatter it",
                           format_count(trained), count_of(labelled, "test pixel")),
               "test on other ground, or train with --folds 5 to score all labels");
}

}  // namespace

void check_has_test_data(const config::Config& config) {
  if (names_data(config, kTestData)) return;
  throw Error("there is no test data", "give --image and --label, or a config with a test: section");
}

TestResult test(const TestRequest& request) { return test(load_model_for(request.model, request.config), request); }

TestResult test(const Model& model, const TestRequest& request) {
  const config::Config config = without_evaluation_of_files(request);
  check_has_test_data(config);
  const std::vector<ClassThreshold> thresholds = thresholds_for(model, config);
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
  ScoringOptions options{.title = "testing",
                         .averaging = averaging,
                         .share = &rank_share(),
                         .thresholds = thresholds,
                         .scores_scenes = true};
  std::optional<ThresholdSearch> search;
  if (has_confidence(model)) options.on_piece = std::bind_front(&ThresholdSearch::add, &search.emplace(model));
  const Evaluation evaluation = score_dataset(engine, model, dataset, options);
  if (search) search->add_up(rank_share());
  const std::optional<int64_t> trained_pixels = count_trained_pixels(dataset, model, averaging);
  inputs.check();
  warn_of_trained_pixels(trained_pixels.value_or(0), dataset.labelled_pixels());
  if (task->uses_labels) note_unscored_pixels(dataset, model.output, evaluation.confusion);
  // A threshold may keep a class out on purpose.
  if (task->has_classes && thresholds.empty())
    warn_of_missed_classes(evaluation.confusion, model.classes, evaluation.evidence, "test");
  return {
      task,
      model.classes,
      evaluation,
      worst_first(dataset, evaluation, task->has_classes),
      search ? best_thresholds(*search, evaluation) : std::vector<std::optional<ThresholdScores>>(model.classes.size()),
      trained_pixels};
}

}  // namespace delta::ml
