#include "cluster/ranks/survey_sharing.h"

#include <fmt/core.h>

#include <map>

#include "imagery/gdal/locations.h"
#include "imagery/labels/labels.h"
#include "imagery/scenes/scene.h"
#include "ml/options/data_options.h"

namespace delta::ml {
namespace {

using Scenes = std::map<std::string, LabelledScene>;

// The leader may have been given relative paths, and the config that it sends has them in full.
std::string in_full(const std::filesystem::path& path) {
  return (imagery::is_url(path) ? path : std::filesystem::absolute(path).lexically_normal()).string();
}

std::string name_of(const LabelledScene& scene) {
  return fmt::format("'{}' of {}{}", in_full(scene.image->path()), describe(scene.size),
                     scene.labels ? fmt::format(", labelled by '{}'", in_full(scene.labels->path())) : "");
}

void put_dataset(Message& message, const Dataset& dataset) {
  message.put(dataset.class_pixels).put(dataset.scenes.size());
  for (const LabelledScene& scene : dataset.scenes) {
    message.put(name_of(scene));
    Coverage::visit(scene.coverage, [&](const auto& part) { message.put(part); });
  }
}

Dataset take_dataset(Message& message, const Scenes& opened, const Model& model) {
  Dataset dataset{
      .classes = model.classes, .inputs = model.inputs, .class_pixels = message.take<std::vector<int64_t>>()};
  dataset.task = model.output.task;
  for (auto left = message.take<size_t>(); left > 0; --left) {
    const auto name = message.take<std::string>();
    if (!opened.contains(name)) {
      throw Error("it does not find the first rank's " + name,
                  "every rank must find the same files under the same names");
    }
    Coverage::visit(dataset.scenes.emplace_back(opened.at(name)).coverage,
                    [&]<class Part>(Part& part) { part = message.take<Part>(); });
  }
  return dataset;
}

Scenes open_scenes(const config::Config& config, const DataSections& sections, const Model& model,
                   const std::string& purpose) {
  DatasetSettings settings = dataset_settings(config, sections, model.output.task);
  settings.known_classes = model.classes;
  Scenes scenes;
  for (const LabelledScene& scene : open_without_survey(settings, model.inputs, model.classes, purpose)) {
    scenes.emplace(name_of(scene), scene);
  }
  return scenes;
}

}  // namespace

void put_survey(Message& message, const Datasets& data, const SamplingSettings& sampling) {
  put_dataset(message, data.training);
  for (const std::optional<Dataset>* scored : {&data.validation, &data.test}) {
    message.put(scored->has_value());
    if (*scored) put_dataset(message, **scored);
  }
  message.put(sampling.rare_share).put(sampling.rare_classes.size());
  for (const RareClass& rare : sampling.rare_classes) message.put(rare.index).put(rare.pixels);
}

Preparation take_survey(Message& message, const config::Config& config, const Model& model) {
  const Scenes training = open_scenes(config, kTrainingData, model, "training");
  Survey data{{take_dataset(message, training, model)}};
  if (message.take<bool>()) {
    const bool is_named = names_data(config, kValidationData);
    data.validation =
        take_dataset(message, is_named ? open_scenes(config, kValidationData, model, "validation") : training, model);
  }
  if (message.take<bool>()) data.test = take_dataset(message, open_scenes(config, kTestData, model, "test"), model);

  Plan plan;
  plan.source = source_of("", layers_as_config(model.network));
  extend_plan(plan, Stage::network, {config}, data);
  plan.sampling.rare_share = message.take<double>();
  for (auto left = message.take<size_t>(); left > 0; --left) {
    plan.sampling.rare_classes.push_back({message.take<size_t>(), message.take<std::vector<ScenePixel>>()});
  }
  return {std::move(data), std::move(plan)};
}

}  // namespace delta::ml
