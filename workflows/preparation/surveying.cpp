#include "workflows/preparation/surveying.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/wording.h"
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

// So that a model which was renamed goes on taking labels with the old names.
void keep_trained_names(const StartingPoint& start, imagery::ClassTable& classes) {
  if (!start.model) return;
  for (const imagery::MapClass& before : start.model->classes) {
    const auto same = std::ranges::find(classes, before.name, &imagery::MapClass::name);
    if (same != classes.end()) same->trained_name = before.trained_name;
  }
}

Dataset open_training(DatasetSettings settings, const std::optional<InputDescription>& inputs,
                      const StartingPoint& start) {
  settings.for_foreign_weights = start.is_from_keras();
  settings.known_classes = imagery::make_class_table(classes_with(start, {}));
  keep_trained_names(start, settings.known_classes);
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

int64_t shared_pixels(const std::vector<Overlap>& overlaps) {
  int64_t pixels = 0;
  for (const Overlap& overlap : overlaps) pixels += overlap.pixels;
  return pixels;
}

Dataset open_validation(const DatasetSettings& settings, const Datasets& data) {
  Dataset scored = survey_scoring_data(settings, data.training.inputs, data.training.classes, "validation");
  std::vector<Overlap> overlaps = find_overlaps(scored, data.training);
  // Who validates on the training data itself asks for no unseen ground, and is warned of that.
  const int64_t pixels = scored.labelled_pixels();
  if (shared_pixels(overlaps) < pixels && take_trained_labels(scored, data.earlier_ground).labelled_pixels() > 0) {
    if (scored.labelled_pixels() == 0) {
      throw Error("the first weights were trained on all of the validation images, so their scores would be too good",
                  "name other images in train.validation, or remove it to hold out ground that they have not seen");
    }
    log::note(fmt::format("Leaving out {} of the {}, as the first weights were trained on them",
                          format_count(pixels - scored.labelled_pixels()), count_of(pixels, "validation pixel")));
    drop_unlabelled_scenes(scored);
    overlaps = find_overlaps(scored, data.training);
  }
  warn_of_overlaps(overlaps, scored, "validation", "training");
  return scored;
}

// It is scored whole, as `delta test` would.
Dataset open_test(const DatasetSettings& settings, const Datasets& data) {
  Dataset scored = survey_scoring_data(settings, data.training.inputs, data.training.classes, "test");
  warn_of_overlaps(find_overlaps(scored, data.training), scored, "test", "training");
  Dataset unseen = scored;
  if (const int64_t seen = take_trained_labels(unseen, data.earlier_ground).labelled_pixels(); seen > 0) {
    log::warning(fmt::format("the first weights were trained on {} of the {}, so the scores will flatter the model",
                             format_count(seen), count_of(scored.labelled_pixels(), "test pixel")),
                 "test on other ground");
  }
  return scored;
}

void go_without_unseen_ground(const Config& config, const Split& split) {
  constexpr const char* kProblem = "the first weights were trained on nearly all of this labelled ground";
  if (split.folds > 0) {
    throw config.error(option::kFolds, fmt::format("{}, and too little is left for {} folds", kProblem, split.folds),
                       "label other ground, use fewer folds, or leave --init out, and any Pretrained layer");
  }
  if (config.is_set_by_user(option::kValidateFromTraining)) {
    throw config.error(option::kValidateFromTraining, fmt::format("{}, so none is left to validate on", kProblem),
                       "label other ground, name validation images, or set train.validation.from_training to false");
  }
  log::note(
      fmt::format("This run is not validated, as {}. For scores, label other ground or name validation images "
                  "[train.validation]",
                  kProblem));
}

// Unset if there is too little ground, and the user did not insist.
std::optional<Dataset> hold_out_validation(const Config& config, const Split& split, Datasets& data) {
  HeldOut held = hold_out(data.training, split, data.earlier_ground);
  for (const std::string& note : held.notes) log::note(note);
  data.layout = std::move(held.layout);
  data.confined_classes = std::move(held.confined_classes);
  if (!held.data.scenes.empty()) return std::move(held.data);
  if (held.lacks_unseen_ground) {
    go_without_unseen_ground(config, split);
    return std::nullopt;
  }
  if (split.folds > 0) {
    throw config.error(option::kFolds, "there is too little labelled ground for this many folds: one would be empty",
                       "use fewer, or label more places");
  }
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
  keep_trained_names(start, survey.training.classes);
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
  if (settings.validation) survey.validation = open_validation(*settings.validation, survey);
  if (plan.split) survey.validation = hold_out_validation(config, *plan.split, survey);
  survey.is_held_out = plan.split && survey.validation;
  if (settings.test) survey.test = open_test(*settings.test, survey);
  if (plan.spot_checks.rare_classes) survey.rare_classes = find_rare_classes(survey.training);
}

}  // namespace delta::ml
