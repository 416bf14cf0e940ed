#include "workflows/preparation/surveying.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "config/layers/layering.h"
#include "imagery/rasters/class_colors.h"
#include "imagery/scenes/scene.h"
#include "ml/options/data_options.h"
#include "ml/splits/overlap.h"
#include "workflows/mapping/model_config.h"
#include "workflows/preparation/starting_model.h"

namespace delta::ml {
namespace {

using config::Config;

// A model that is trained further keeps its look, whichever version of delta chose it.
void keep_colors(const imagery::ClassTable& before, imagery::ClassTable& classes) {
  for (imagery::MapClass& each : classes) {
    const auto same = std::ranges::find(before, each.name, &imagery::MapClass::name);
    if (!each.has_default_color || same == before.end() || same->has_default_color) continue;
    each.color = same->color;
    each.has_default_color = false;
  }
  imagery::choose_colors(classes);
}

Dataset open_training(DatasetSettings settings, const std::optional<InputDescription>& inputs,
                      const StartingPoint& start) {
  settings.for_foreign_weights = start.is_from_keras();
  settings.known_classes = imagery::make_class_table(classes_with(start, {}));
  Dataset training = survey_training_data(settings, inputs);
  if (start.model) training.task = training.task->continuing(*start.model->output.task);
  if (start.model) keep_colors(start.model->classes, training.classes);
  if (!training.task->has_classes || !settings.classes.empty()) return training;
  // A model keeps the classes that the new labels lack.
  settings.classes = classes_with(start, training.classes);
  if (settings.classes.empty()) return training;
  imagery::ClassTable classes = imagery::make_class_table(settings.classes);
  const auto label_of = [](const imagery::MapClass& each) { return std::pair(each.value, each.label_color); };
  if (!std::ranges::equal(classes, training.classes, {}, label_of, label_of))
    return survey_training_data(settings, inputs);
  training.classes = std::move(classes);
  return training;
}

Dataset open_scored(const DatasetSettings& settings, const Dataset& training, const char* purpose) {
  Dataset scored = survey_scoring_data(settings, training.inputs, training.classes, purpose);
  warn_of_overlaps(find_overlaps(scored, training), scored, purpose, "training");
  return scored;
}

Error empty_fold(const Config& config, const Split& split) {
  return config.error(
      option::kFolds,
      fmt::format("there is too little labelled ground for this many folds: fold {} would be empty", split.fold + 1),
      "use fewer, another --seed, or a smaller train.validation.gap");
}

// Before hours go into the first.
void check_later_folds(const Config& config, const Dataset& training, Split split) {
  while (++split.fold < split.folds) {
    Dataset rest = training;
    if (hold_out(rest, split).data.scenes.empty()) throw empty_fold(config, split);
  }
}

// Unset if there is too little ground, and the user did not insist.
std::optional<Dataset> hold_out_validation(const Config& config, const Split& split, Dataset& training) {
  if (split.fold == 0) check_later_folds(config, training, split);
  HeldOut held = hold_out(training, split);
  if (!held.note.empty()) log::note(held.note);
  if (!held.data.scenes.empty()) return std::move(held.data);
  if (split.folds > 0) throw empty_fold(config, split);
  if (config.is_set_by_user(option::kValidationGap) && split.gap > 0 && !config.get(config::kResolved)) {
    throw config.error(option::kValidationGap, "no held-out ground lies this far from the training labels",
                       "lower train.validation.gap, or raise train.validation.share");
  }
  constexpr const char* kProblem = "there is too little labelled ground to hold some out for validation";
  constexpr const char* kRemedy = "set train.validation.from_training to false, or name validation images";
  if (config.is_set_by_user(option::kValidateFromTraining))
    throw config.error(option::kValidateFromTraining, kProblem, kRemedy);
  if (config.get(option::kPlan)) {
    log::note("There is too little labelled ground to hold some out for validation [train.validation]");
  } else {
    log::warning(kProblem, kRemedy);
  }
  return std::nullopt;
}

}  // namespace

SurveySettings survey_settings(const Config& config, const StartingPoint& start, const Plan& plan,
                               bool surveys_all_ground) {
  const auto settings_of = [&](const DataSections& sections) {
    DatasetSettings settings = dataset_settings(config, sections, choose_task(config));
    settings.is_resumed = start.is_checkpoint();
    settings.surveys_all_ground = surveys_all_ground;
    // The run has begun with its masks, and its fingerprints tell if they have changed.
    for (imagery::SourceSettings& source : settings.images.sources) {
      if (source.mask && settings.is_resumed) source.mask->is_partial = true;
    }
    return settings;
  };
  SurveySettings all{plan.given_inputs};
  if (all.inputs && start.model && !start.is_checkpoint())
    merge_image_settings(image_settings(config, kTrainingData), *all.inputs);
  if (names_data(config, kValidationData)) all.validation = settings_of(kValidationData);
  if (names_data(config, kTestData)) all.test = settings_of(kTestData);
  all.training = settings_of(kTrainingData);
  return all;
}

Survey survey_training(const SurveySettings& settings, const StartingPoint& start, SpotChecks wanted) {
  Survey survey{{open_training(settings.training, settings.inputs, start)}};
  const imagery::Scene& scene = *survey.training.scenes.front().image;
  survey.are_pictures = std::ranges::all_of(scene.bands(), [&](int index) {
    const imagery::BandInfo& band = scene.info().bands[index];
    return band.type == imagery::PixelType::uint8 && band.scale == 1;
  });
  if (wanted.band_values && !survey.are_pictures) survey.band_values = sample_band_values(survey.training);
  if (wanted.object_sizes && survey.training.task->has_classes)
    survey.object_sizes = measure_object_sizes(survey.training);
  return survey;
}

void complete_survey(Survey& survey, const SurveySettings& settings, const Plan& plan, const Config& config) {
  if (settings.validation) survey.validation = open_scored(*settings.validation, survey.training, "validation");
  if (plan.split) survey.validation = hold_out_validation(config, *plan.split, survey.training);
  survey.is_held_out = plan.split && survey.validation;
  if (settings.test) survey.test = open_scored(*settings.test, survey.training, "test");
  if (plan.spot_checks.rare_classes) survey.rare_classes = find_rare_classes(survey.training);
}

}  // namespace delta::ml
