#include "ml/training/preparation.h"

#include <fmt/core.h>

#include <set>

#include "base/log.h"
#include "imagery/labels.h"
#include "imagery/scene.h"
#include "ml/options/data_options.h"

namespace delta::ml {
namespace {

using config::Config;

Dataset hold_out_validation(const Config& config, Dataset& training) {
  Dataset held_out = hold_out(training, config.get(option::kValidationShare), config.get(option::kSeed));
  if (held_out.scenes.empty()) {
    throw config.error(option::kValidateFromTraining,
                       "there is too little labelled ground to hold some out for validation",
                       "set train.validation.from_training to false, or name validation images");
  }
  return held_out;
}

void warn_of_shared_images(const Dataset& training, const Dataset& scored, const char* purpose) {
  const auto files_of = [](const LabelledScene& scene) {
    return std::pair(std::filesystem::absolute(scene.image->path()).lexically_normal(),
                     std::filesystem::absolute(scene.labels->path()).lexically_normal());
  };
  std::set<std::pair<std::filesystem::path, std::filesystem::path>> trained;
  for (const LabelledScene& scene : training.scenes) trained.insert(files_of(scene));
  for (const LabelledScene& scene : scored.scenes) {
    if (!trained.contains(files_of(scene))) continue;
    return log::warning(fmt::format("'{}' is both training and {} data, so the scores will flatter the model",
                                    scene.image->path().string(), purpose),
                        "score on other ground");
  }
}

Datasets open_datasets(const Config& config) {
  const auto settings_if_named = [&](const DataSections& sections) {
    return names_data(config, sections) ? std::optional(dataset_settings(config, sections)) : std::nullopt;
  };
  const DatasetSettings training = dataset_settings(config, kTrainingData);
  const std::optional<DatasetSettings> validation = settings_if_named(kValidationData);
  const std::optional<DatasetSettings> test = settings_if_named(kTestData);

  Datasets data{survey_training_data(training)};
  const InputDescription& inputs = data.training.inputs;
  if (validation) {
    data.validation = survey_scoring_data(*validation, inputs, data.training.classes, "validation");
    warn_of_shared_images(data.training, *data.validation, "validation");
  } else if (config.get(option::kValidateFromTraining)) {
    data.validation = hold_out_validation(config, data.training);
  }
  if (test) {
    data.test = survey_scoring_data(*test, inputs, data.training.classes, "test");
    warn_of_shared_images(data.training, *data.test, "test");
  }
  return data;
}

}  // namespace

Preparation prepare_training(Config& config, Engine& engine) {
  NetworkSource source = network_source(config);
  plan_recipe(config, source);
  Datasets data = open_datasets(config);
  Plan plan = fit_plan(config, source, data.training, data.validation ? &*data.validation : nullptr, engine);
  return {std::move(source), std::move(data), std::move(plan)};
}

}  // namespace delta::ml
