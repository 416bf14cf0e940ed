#include "workflows/mapping/mapping.h"

#include <fmt/core.h>

#include <set>

#include "base/files/places.h"
#include "base/system/file.h"
#include "config/json.h"
#include "imagery/gdal/input_changes.h"
#include "imagery/maps/seal.h"
#include "imagery/search/scene_search.h"
#include "ml/options/output_options.h"
#include "ml/prediction/partners.h"
#include "nasa/nasa_options.h"
#include "workflows/mapping/batch_log.h"
#include "workflows/mapping/model_config.h"
#include "workflows/mapping/wanted_outputs.h"

namespace delta::ml {
namespace {

// All keys of the images but those that select them, since a batch may be moved or added to.
std::string reading_options(const config::Config& config, const DataSections& sections) {
  const std::set<std::string> selecting = {"files", "directory", "file_list", "extension"};
  std::string text;
  for (const auto& [key, section, option] : config.schema().entries()) {
    const bool applies = section == sections.images || section == kTrainingData.images;
    if (!applies || selecting.contains(option->key) || !config.is_set_by_user(*option, section)) continue;
    text += fmt::format("{}={}\n", option->key, config::to_json(config.value(*option, section)));
  }
  return text;
}

void add_named_data(const config::Config& config, OutputRequest& request) {
  for (const DataSections& sections : {kTrainingData, kValidationData, kTestData, kEvaluationData}) {
    try {
      const DatasetSettings data = unlabelled_dataset_settings(config, sections);
      request.named_images.push_back(data.images.selection);
      request.named_labels.push_back(data.labels.selection);
      if (!data.labels.aoi.empty()) request.named_labels.push_back({.files = {data.labels.aoi}});
    } catch (const Error&) {
      // The config has no such set.
    }
  }
}

}  // namespace

Averaging averaging_for(const Model& first, const config::Config& config,
                        const std::function<Model(const std::string&)>& load) {
  Averaging averaging{.over_views = config.find(option::kAverageViews).value_or(false)};
  for (const std::string& path : config.find(option::kPartners).value_or(std::vector<std::string>())) {
    const int number = static_cast<int>(averaging.partners.size()) + 1;
    averaging.partners.push_back(std::make_shared<const Model>(as_partner(load(path), first, path, number)));
  }
  return averaging;
}

OutputRequest output_request(const std::filesystem::path& model, const config::Config& config,
                             const config::Config& as_given, const MappingChoices& choices) {
  const auto text = [&](const config::Option<std::string>& wanted) { return config.find(wanted).value_or(""); };
  for (const config::AnyOption* detail : config::OptionList{&option::kSimplify, &option::kPolygonFormat}) {
    if (config.value(*detail).is_null() || !text(option::kPolygons).empty()) continue;
    throw UsageError(fmt::format("{} ({}) is for polygons, and none are asked for", detail->flag, detail->key),
                     "add --polygons, or leave it out");
  }
  OutputRequest request{.model = model,
                        .map = text(option::kEvaluationOutput),
                        .probabilities = text(option::kEvaluationProbabilities),
                        .overwrite = choices.overwrite,
                        .skip_existing = config.find(option::kSkipExisting).value_or(false),
                        .confidence = text(option::kConfidence),
                        .polygons = text(option::kPolygons),
                        .polygon_format = text(option::kPolygonFormat),
                        .quicklook = text(option::kQuicklook),
                        .areas = text(option::kAreas),
                        .aoi = text(option::kMappedArea),
                        .shard = choices.shard};
  if (request.shard.count > 1 && !request.areas.empty()) {
    throw UsageError("--areas is one table of all images, which no shard has",
                     "once all shards have ended, run the command without --shard, and with --skip-existing");
  }
  add_named_data(as_given, request);
  return request;
}

Model model_for_mapping(const std::filesystem::path& path, const config::Config& config,
                        const MappingChoices& choices) {
  // A foreign file has no checksum. Once the model is in memory, its file no longer matters.
  const std::optional<FileVersion> before = is_file(path) ? file_version(path) : std::nullopt;
  Model model = load_model_for(path, config, choices.as_autoencoder);
  if (before && !file_version(path).value_or(*before).has_contents_of(*before)) throw imagery::InputChanged(path);
  if (const auto side = choices.tile_size; side && !model.shape().footprint.is_local) {
    model.tile_size = fitting_tile(model.network, std::ssize(model.inputs.bands), {*side, *side});
  }
  imagery::NodataValue& nodata = model.inputs.validity.nodata_value;
  nodata = unlabelled_dataset_settings(config, choices.sections).own_nodata.value_or(nodata);
  return model;
}

imagery::FoundFiles images_to_map(const Model& model, const config::Config& config, const DataSections& sections) {
  const DatasetSettings settings = unlabelled_dataset_settings(config, sections);
  return find_scenes(for_model(settings.images, model.inputs), settings.labels.selection, imagery::Joining::all);
}

ClassifySettings classify_settings(const Model& model, const config::Config& config, const MappingChoices& choices) {
  const auto report_files = [report = choices.on_written](const ClassifyJob& job) {
    for (const auto& [path, content] : job.outputs()) report(path);
  };
  const auto load = [&](const std::string& path) { return model_for_mapping(path, config, choices); };
  return {.tile_size = choices.tile_size,
          .on_written = report_files,
          .overlap = config.find(option::kOverlap),
          .aoi = config.find(option::kMappedArea).value_or(""),
          .min_area = config.find(option::kMinArea),
          .simplify = config.find(option::kSimplify),
          .skip_existing = config.find(option::kSkipExisting).value_or(false),
          .overwrite = choices.overwrite,
          .reading_options = reading_options(config, choices.sections),
          .shard = choices.shard,
          .averaging = averaging_for(model, config, load)};
}

BatchOutcome write_maps(const Model& model, const OutputRequest& request, const config::Config& config,
                        const MappingChoices& choices) {
  const ClassifySettings settings = classify_settings(model, config, choices);
  if (!request.areas.empty()) check_gives_classes(model, "--areas");
  BatchLog log(fingerprint_of_batch(model, settings));
  const std::vector<ClassifyJob> jobs = plan_outputs(images_to_map(model, config, choices.sections), request, &log);
  Engine engine = engine_for(model, config);
  BatchOutcome outcome = classify(engine, model, jobs, settings, log);
  if (const std::vector<ImageAreas> areas = outcome.areas(); !areas.empty() && !request.areas.empty()) {
    imagery::write_sealed_file(request.areas, area_csv(model.classes, areas));
    choices.on_written(request.areas);
  }
  log.clear_up(outcome);
  return outcome;
}

}  // namespace delta::ml
