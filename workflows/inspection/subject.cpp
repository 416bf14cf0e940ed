#include "workflows/inspection/subject.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/interrupt.h"
#include "base/log.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/scene.h"
#include "imagery/search/scene_search.h"
#include "ml/networks/layer_kind.h"
#include "ml/options/data_options.h"
#include "ml/survey/survey.h"
#include "nasa/nasa_training.h"
#include "workflows/preparation/preparation.h"

namespace delta::ml {
namespace {

using config::Config;

constexpr int64_t kAssumedBands = 3;
constexpr int64_t kAssumedClasses = 4;  // NASA DELTA's default
constexpr int64_t kCacheBytes = 128 << 20;
constexpr std::array kTargetNames = {"train", "validate", "test", "evaluate"};

DataSections sections_of(Target target) {
  return std::array{kTrainingData, kValidationData, kTestData, kEvaluationData}[static_cast<size_t>(target)];
}

imagery::ClassTable numbered_classes(int64_t count) {
  std::vector<imagery::ClassDeclaration> classes;
  for (int64_t value = 0; value < count; ++value) classes.push_back({.value = value});
  return imagery::make_class_table(classes);
}

// Gives `data` its task, and the bands and classes that it lacks.
void assume_the_rest(const Config& config, const NetworkSource& source, Dataset& data) {
  data.task = choose_task(config);
  std::vector<InputBand>& bands = data.inputs.bands;
  if (bands.empty()) bands.resize(image_settings(config, kTrainingData).bands.size());
  if (const auto declared = config.find(option::kClasses); declared && data.classes.empty())
    data.classes = imagery::make_class_table(*declared);

  // A network may have these counts written into it.
  const Network network = make_network(source, bands.empty() ? kAssumedBands : std::ssize(bands),
                                       data.classes.empty() ? kAssumedClasses : std::ssize(data.classes));
  if (bands.empty()) {
    bands.resize(input_bands(network));
    if (bands.size() == kAssumedBands) log::note(fmt::format("Assuming {} bands [--bands]", kAssumedBands));
  }
  if (data.task->uses_labels && !data.task->has_classes) {
    if (data.classes.empty()) return;
    throw config.error(*data.task->option, data.task->noun + " has no classes",
                       "leave out --classes and dataset.classes");
  }
  if (!data.classes.empty()) return;
  const Extent tile = fitting_tile(network, std::ssize(bands), {1, 1});
  data.classes = numbered_classes(measure_network(network, std::ssize(bands), tile).output_channels);
  if (data.classes.size() == kAssumedClasses)
    log::note(fmt::format("Assuming {} classes [--classes, dataset.classes]", kAssumedClasses));
}

// Plans only the recipe and the network, for what `make_data` gives in place of training data.
Subject plan_without_training(const Config& config,
                              const std::function<Dataset(const Config&, const Plan&)>& make_data) {
  const PlanRequest request{config, nasa_defaults(), network_source(config)};
  Preparation prepared;
  prepared.data.training = make_data(advance(prepared, Stage::recipe, request), prepared.plan);
  advance(prepared, Stage::network, request);
  return {std::move(prepared.plan), std::move(prepared.data.training)};
}

Dataset open_evaluation_data(const Config& config, const Dataset& training) {
  const auto cache = std::make_shared<imagery::RasterCache>(kCacheBytes);
  const imagery::FoundFiles images =
      find_scenes(for_model(image_settings(config, kEvaluationData), training.inputs), {}, imagery::Joining::all);
  Dataset dataset{.classes = training.classes, .inputs = training.inputs};
  for (const imagery::FoundFile& file : images.files) {
    throw_if_interrupted();
    const auto scene = std::make_shared<const imagery::Scene>(open_for_model(file.read_info(), training.inputs, cache));
    dataset.scenes.push_back({scene, nullptr, scene->size(), Coverage()});
  }
  return dataset;
}

Error no_data(Target target) {
  return Error(fmt::format("the config has no data to {} on", name_of(target)),
               fmt::format("set {}", sections_of(target).images));
}

}  // namespace

std::optional<Target> target_named(const std::string& name) {
  const auto* found = std::ranges::find(kTargetNames, name);
  return found == kTargetNames.end() ? std::nullopt : std::optional(static_cast<Target>(found - kTargetNames.begin()));
}

std::string name_of(Target target) { return kTargetNames[static_cast<size_t>(target)]; }

std::optional<Target> first_target_with_data(const Config& config) {
  for (const Target target : {Target::train, Target::test, Target::evaluate}) {
    if (names_data(config, sections_of(target))) return target;
  }
  return std::nullopt;
}

Subject open_subject(Config config, Engine& engine, Target target) {
  const DataSections sections = sections_of(target);
  const bool has_training = names_data(config, kTrainingData);
  if (!names_data(config, sections) && !(target == Target::validate && has_training)) throw no_data(target);
  if (!has_training) {
    log::note(fmt::format("There is no training data, so bands and their statistics come from the {} section",
                          name_of(target)));
    return plan_without_training(config, [&](const Config& planned, const Plan& plan) {
      const TaskPtr task = target == Target::evaluate ? reconstruction_task() : choose_task(planned);
      Dataset data = survey_training_data(dataset_settings(planned, sections, task));
      if (data.task->uses_labels != choose_task(planned)->uses_labels) assume_the_rest(planned, plan.source, data);
      return data;
    });
  }
  auto [survey, plan] = prepare_training(config, engine);
  if (target == Target::validate && !survey.validation) throw no_data(target);
  Dataset data = target == Target::evaluate ? open_evaluation_data(config, survey.training)
                 : target == Target::train  ? std::move(survey.training)
                                            : *std::move(target == Target::test ? survey.test : survey.validation);
  // So that its targets are standardised as in training.
  data.task = plan.recipe.objective.task;
  return {std::move(plan), std::move(data)};
}

Subject bare_subject(const Config& config, std::optional<int64_t> bands, std::optional<int64_t> classes) {
  return plan_without_training(config, [&](const Config& planned, const Plan& plan) {
    Dataset data{.classes = numbered_classes(classes.value_or(0))};
    data.inputs.bands.resize(bands.value_or(0));
    assume_the_rest(planned, plan.source, data);
    return data;
  });
}

Graph mapping_graph(const Plan& plan, const Shape& images) {
  return inference_graph(plan.recipe.network, images, plan.recipe.objective.task->units() == nullptr);
}

}  // namespace delta::ml
