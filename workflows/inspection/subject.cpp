#include "workflows/inspection/subject.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "formats/model_file.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/search/scene_search.h"
#include "ml/networks/layer_kind.h"
#include "ml/options/data_options.h"
#include "ml/planning/preparation.h"
#include "ml/prediction/predictor.h"

namespace delta::ml {
namespace {

using config::Config;

constexpr int64_t kAssumedBands = 3;
constexpr int64_t kAssumedClasses = 4;  // NASA DELTA's default
constexpr imagery::Size kAssumedScene{10'000, 10'000};
constexpr int64_t kCacheBytes = 128 << 20;

const std::vector<std::pair<std::string, Target>>& target_names() {
  static const std::vector<std::pair<std::string, Target>> names = {
      {"train", Target::train}, {"validate", Target::validate}, {"test", Target::test}, {"evaluate", Target::evaluate}};
  return names;
}

imagery::ClassTable numbered_classes(int64_t count) {
  std::vector<imagery::ClassDeclaration> classes;
  for (int64_t value = 0; value < count; ++value) classes.push_back({.value = value});
  return imagery::make_class_table(classes);
}

DataOutline outline_without_data(const Config& config, const NetworkSource& source, GivenCounts given) {
  const auto chosen_bands = std::ssize(image_settings(config, kTrainingData).bands);
  if (!given.bands && chosen_bands > 0) given.bands = chosen_bands;
  imagery::ClassTable classes = given.classes ? numbered_classes(*given.classes) : imagery::ClassTable();
  if (const auto declared = config.find(option::kClasses); declared && !given.classes) {
    classes = imagery::make_class_table(*declared);
  }

  // A network may have these counts written into it.
  const Network network = make_network(source, given.bands.value_or(kAssumedBands),
                                       classes.empty() ? kAssumedClasses : std::ssize(classes));
  const int64_t bands = given.bands.value_or(input_bands(network));
  if (!given.bands && bands == kAssumedBands) log::note(fmt::format("Assuming {} bands [--bands]", bands));
  if (const auto name = config.find(option::kQuantity)) {
    if (classes.empty()) return {.bands = bands, .task = quantity_task({*name})};
    throw config.error(option::kQuantity, "a quantity has no classes", "leave out --classes and dataset.classes");
  }
  if (classes.empty()) {
    const Extent tile = fitting_tile(network, bands, {1, 1});
    classes = numbered_classes(measure_network(network, bands, tile).output_channels);
    if (std::ssize(classes) == kAssumedClasses) {
      log::note(fmt::format("Assuming {} classes [--classes, dataset.classes]", kAssumedClasses));
    }
  }
  return {.bands = bands, .classes = classes};
}

imagery::FoundFiles evaluation_files(const Config& config, const InputDescription& inputs) {
  return find_scenes(for_model(image_settings(config, kEvaluationData), inputs), {}, imagery::Joining::all);
}

Dataset open_unlabelled(const imagery::FoundFiles& images, const InputDescription& inputs) {
  const auto cache = std::make_shared<imagery::RasterCache>(kCacheBytes);
  Dataset dataset{.inputs = inputs};
  for (const imagery::FoundFile& file : images.files) {
    throw_if_interrupted();
    const auto scene = std::make_shared<const imagery::Scene>(open_for_model(file.read_info(), inputs, cache));
    dataset.scenes.push_back({scene, nullptr, scene->size(), Coverage()});
  }
  return dataset;
}

DataSections sections_of(Target target) {
  return std::array{kTrainingData, kValidationData, kTestData, kEvaluationData}[static_cast<size_t>(target)];
}

Subject subject_without_training(Config& config, Target target) {
  log::note(fmt::format("There is no training data, so bands and their statistics come from the {} section",
                        name_of(target)));
  const NetworkSource source = network_source(config, load_for_reuse);
  plan_recipe(config, source);
  const bool reconstructs = config.get(option::kAutoencoder);
  Dataset data = target == Target::evaluate || reconstructs
                     ? survey_unlabelled_data(unlabelled_dataset_settings(config, sections_of(target)))
                     : survey_training_data(dataset_settings(config, sections_of(target)));
  if (!data.task->uses_labels && !reconstructs) {
    const DataOutline outline = outline_without_data(config, source, {std::ssize(data.inputs.bands)});
    data.classes = outline.classes;
    data.task = outline.task;
  }
  return {source.name, fit_network(config, source, outline_of(data)), std::move(data)};
}

Error no_data(Target target) {
  return Error(fmt::format("the config has no data to {} on", name_of(target)),
               fmt::format("set {}", sections_of(target).images));
}

void require_data(const Config& config, Target target) {
  const DataSections sections = sections_of(target);
  if (names_data(config, sections) || (target == Target::validate && names_data(config, kTrainingData))) return;
  throw no_data(target);
}

}  // namespace

const config::Type<Target>& target_type() {
  static const config::Type<Target> type = config::named(target_names());
  return type;
}

std::string name_of(Target target) { return target_names()[static_cast<size_t>(target)].first; }

std::optional<Target> first_target_with_data(const Config& config) {
  if (names_data(config, kTrainingData)) return Target::train;
  if (names_data(config, kTestData)) return Target::test;
  if (names_data(config, kEvaluationData)) return Target::evaluate;
  return std::nullopt;
}

Subject open_subject(Config& config, Engine& engine, Target target) {
  require_data(config, target);
  if (!names_data(config, kTrainingData) && (target != Target::validate || names_data(config, kValidationData))) {
    return subject_without_training(config, target);
  }
  Preparation prepared = prepare_training(config, engine);
  Datasets& sets = prepared.data;
  if (target == Target::evaluate) {
    Dataset unlabelled = open_unlabelled(evaluation_files(config, sets.training.inputs), sets.training.inputs);
    unlabelled.classes = sets.training.classes;
    if (sets.training.task->has_classes) unlabelled.task = sets.training.task;
    return {prepared.source.name, std::move(prepared.plan), std::move(unlabelled)};
  }
  if (target == Target::validate && !sets.validation) throw no_data(target);
  Dataset& data = target == Target::train ? sets.training : target == Target::test ? *sets.test : *sets.validation;
  // So that its targets are standardised as in training.
  data.task = prepared.plan.recipe.objective.task;
  return {prepared.source.name, std::move(prepared.plan), std::move(data)};
}

Subject bare_subject(Config& config, const GivenCounts& given) {
  const NetworkSource source = network_source(config, load_for_reuse);
  plan_recipe(config, source);
  DataOutline outline = outline_without_data(config, source, given);
  outline.task = choose_task(config);
  Subject subject{source.name, fit_network(config, source, outline), {.classes = outline.classes}};
  subject.data.inputs.bands.resize(outline.bands);
  return subject;
}

Graph graph_for(const Subject& subject, Engine& engine, Target target) {
  const Plan& plan = subject.plan;
  if (target == Target::train) return training_graph(plan.recipe, plan.images, engine.precision());
  const Model model{plan.recipe.network, subject.data.inputs, subject.data.classes, plan.images.extent()};
  const auto area = [](const LabelledScene& scene) { return scene.size.area(); };
  const imagery::Size scene =
      subject.data.scenes.empty() ? kAssumedScene : std::ranges::max_element(subject.data.scenes, {}, area)->size;
  const std::vector<Tile> tiles = Predictor(engine, model).plan(scene);
  const Extent window = tiles.empty() ? plan.images.extent() : Extent{tiles[0].input.rows, tiles[0].input.columns};
  return inference_graph(model.network, Shape::image(1, window, plan.images.channels()),
                         plan.recipe.objective.task->units() == nullptr);
}

}  // namespace delta::ml
