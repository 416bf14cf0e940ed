#include "ml/planning/preparation.h"

#include <algorithm>

#include "base/log.h"
#include "formats/model_file.h"
#include "ml/losses/targets.h"
#include "ml/options/data_options.h"
#include "ml/planning/network_plan.h"
#include "ml/planning/optimizer_plan.h"
#include "ml/planning/sensor_plan.h"
#include "ml/planning/starting_point.h"
#include "ml/planning/validation_split.h"
#include "ml/splits/overlap.h"

namespace delta::ml {
namespace {

using config::Config;

DatasetSettings settings_of(const Config& config, const DataSections& sections, const Continuation* continuation) {
  DatasetSettings settings = training_settings_of(config, sections);
  settings.is_resumed = continuation != nullptr;
  settings.surveys_all_ground = continuation != nullptr && continuation->surveys_all_ground;
  // The run has begun with its masks, and its fingerprints tell if they have changed.
  for (imagery::SourceSettings& source : settings.images.sources) {
    if (source.mask && settings.is_resumed) source.mask->is_partial = true;
  }
  return settings;
}

std::optional<DatasetSettings> settings_if_named(const Config& config, const DataSections& sections,
                                                 const Continuation* continuation) {
  return names_data(config, sections) ? std::optional(settings_of(config, sections, continuation)) : std::nullopt;
}

Dataset open_training(DatasetSettings settings, const Config& config, const StartingPoint& start,
                      const std::optional<InputDescription>& inputs) {
  settings.for_foreign_weights = start.is_foreign();
  settings.known_classes = imagery::make_class_table(start.classes_with({}));
  if (config.get(option::kAutoencoder))
    return inputs ? survey_unlabelled_data(settings, *inputs) : survey_unlabelled_data(settings);
  const auto survey = [&] { return inputs ? survey_training_data(settings, *inputs) : survey_training_data(settings); };
  Dataset training = survey();
  if (!training.task->has_classes) {
    training.task = start.continued(training.task);
    return training;
  }
  if (!settings.classes.empty()) return training;
  // A model keeps the classes that the new labels lack.
  settings.classes = start.classes_with(training.classes);
  if (settings.classes.empty()) return training;
  imagery::ClassTable classes = imagery::make_class_table(settings.classes);
  const auto label_of = [](const imagery::MapClass& each) { return std::pair(each.value, each.label_color); };
  if (!std::ranges::equal(classes, training.classes, {}, label_of, label_of)) return survey();
  training.classes = std::move(classes);
  return training;
}

Dataset open_scored(const DatasetSettings& settings, const Dataset& training, const char* purpose) {
  Dataset scored = training.scenes[0].labels ? survey_scoring_data(settings, training.inputs, training.classes, purpose)
                                             : survey_unlabelled_data(settings, training.inputs, purpose);
  warn_of_overlaps(find_overlaps(scored, training), scored, purpose, "training");
  return scored;
}

// A network that a model replaces is not read, since its file may be gone. It only decides whether there is a plan.
NetworkSource source_to_replace(const Config& config) {
  const std::string name = config.find(option::kNetworkName).value_or("");
  return {.built_in = !config.find(option::kNetworkLayers) && !config.find(option::kNetworkFile) &&
                      name.find('.') == std::string::npos};
}

// What --init resizes a network to. Unset where the loss decides, since the network then stays as it is.
std::optional<int64_t> outputs_for(const Config& config, const Dataset& training) {
  if (!training.task->has_classes) return training.task->outputs(std::ssize(training.inputs.bands), 0);
  const Loss loss = read_loss(config.get(option::kLoss));
  if (!loss.mapping.is_null() || (training.classes.size() == 2 && !chooses_between_outputs(loss))) return std::nullopt;
  return std::ssize(training.classes);
}

template <class Visit>
void for_each_set(const Datasets& data, Visit visit) {
  visit("training", data.training);
  if (data.validation) visit("validation", *data.validation);
  if (data.test) visit("test", *data.test);
}

}  // namespace

DatasetSettings training_settings_of(const Config& config, const DataSections& sections) {
  return config.get(option::kAutoencoder) ? unlabelled_dataset_settings(config, sections)
                                          : dataset_settings(config, sections);
}

DataFingerprints fingerprints_of(const Datasets& data) {
  DataFingerprints all;
  for_each_set(data, [&](const char* purpose, const Dataset& set) { all[purpose] = fingerprints_of(set); });
  return all;
}

std::vector<DataSummary> summarise(const Datasets& data) {
  std::vector<DataSummary> all;
  for_each_set(data, [&](const char* purpose, const Dataset& set) {
    all.push_back({purpose, std::ssize(set.scenes), set.labelled_pixels(), combined(fingerprints_of(set))});
  });
  return all;
}

Preparation prepare_training(Config& config, Engine& engine, const Continuation* continuation) {
  StartingPoint start = continuation != nullptr ? StartingPoint(continuation->model, continuation->has_other_layers)
                                                : StartingPoint(config);
  // They stay as they were written, so that the saved config still repeats the run from its first step.
  const std::optional<config::Value> first_layers =
      continuation != nullptr ? unrolled_layers(network_source(config, load_for_reuse)) : std::nullopt;
  NetworkSource configured = start.gives_network() ? source_to_replace(config) : network_source(config, load_for_reuse);
  NetworkSource source = start.network(configured);
  start.plan_task(config);
  plan_recipe(config, source);
  // A Keras model's network is the user's own, although no config names it.
  if (start.is_foreign() && config.get(option::kPlan)) plan_optimizer(config, {});
  if (continuation == nullptr) check_folds(config);
  start.plan_loss(config);
  const std::optional<InputDescription> inputs = start.take_inputs(config, source);
  const std::optional<DatasetSettings> validation = settings_if_named(config, kValidationData, continuation);
  const std::optional<DatasetSettings> test = settings_if_named(config, kTestData, continuation);

  Datasets data{open_training(settings_of(config, kTrainingData, continuation), config, start, inputs)};
  start.adapt_bands(config, std::ssize(data.training.inputs.bands));
  DataOutline outline = outline_of(data.training);
  if (config.get(option::kPlan)) {
    const bool has_own_inputs = !inputs && !start.is_foreign() && !source.is_pretrained;
    if (has_own_inputs && !config.is_set_by_user(option::kPreprocess)) plan_standardisation(config, data.training);
    plan_augmentations(config, data.training);
    if (!start.gives_weights()) plan_network(config, data.training, engine, configured, outline);
    if (const std::optional<Extent> tile = start.trained_tile()) plan_tiles_like(*tile, outline);
  }
  source = start.network(configured, outputs_for(config, data.training));
  Plan plan = fit_network(config, source, outline);
  if (first_layers) record_layers(config, *first_layers);
  if (continuation != nullptr) source.name = continuation->network_name;
  start.give_weights(plan.recipe.network, plan.shape, data.training, plan.sampling.seed);
  if (validation && config.is_set_by_user(option::kValidationSamples)) {
    log::note("train.validation.steps has no effect, since all of the validation images are scored");
  }
  if (validation && config.is_set_by_user(option::kValidateFromTraining) && config.get(option::kValidateFromTraining)) {
    log::note("train.validation.from_training has no effect, since validation images are named");
  }
  data.validation = validation ? open_scored(*validation, data.training, "validation")
                               : hold_out_validation(config, plan, data.training);
  data.is_held_out = data.validation && !validation;
  // The saved config has the share, and can have only one of the two.
  config.replace(option::kValidationSamples, {});
  if (test) data.test = open_scored(*test, data.training, "test");
  complete_plan(config, plan, data.training, data.validation ? &*data.validation : nullptr, engine);
  return {std::move(source), std::move(data), std::move(plan)};
}

}  // namespace delta::ml
