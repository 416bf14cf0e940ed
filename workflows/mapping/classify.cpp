#include "workflows/mapping/classify.h"

#include <fmt/core.h>

#include <set>

#include "base/files/places.h"
#include "base/system/file.h"
#include "cluster/ranks/cluster.h"
#include "config/json.h"
#include "imagery/gdal/input_changes.h"
#include "imagery/maps/seal.h"
#include "imagery/search/scene_search.h"
#include "ml/options/output_options.h"
#include "ml/prediction/scoring.h"
#include "nasa/nasa_options.h"
#include "workflows/mapping/class_thresholds.h"
#include "workflows/mapping/model_config.h"
#include "workflows/mapping/outputs.h"

namespace delta::ml {
namespace {

void check_options_agree(const ClassifyRequest& request) {
  const auto is_asked = [&](const config::Option<std::string>& file) {
    return !request.config.find(file).value_or("").empty();
  };
  for (const config::AnyOption* detail : config::OptionList{&option::kSimplify, &option::kPolygonFormat}) {
    if (request.config.value(*detail).is_null() || is_asked(option::kPolygons)) continue;
    throw UsageError(fmt::format("{} ({}) is for polygons, and none are asked for", detail->flag, detail->key),
                     "add --polygons, or leave it out");
  }
  if (request.shard.count > 1 && is_asked(option::kAreas) && !request.as_nasa) {
    throw UsageError("--areas is one table of all images, which no shard has",
                     "once all shards have ended, run the command without --shard, and with --skip-existing");
  }
}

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

MapSettings map_settings(const Model& model, const ClassifyRequest& request) {
  const config::Config& config = request.config;
  return {.tile_size = request.tile_size,
          .averaging = averaging_for(model, request),
          .thresholds = thresholds_for(model, config),
          .aoi = config.find(option::kMappedArea).value_or(""),
          .min_area = config.find(option::kMinArea),
          .simplify = config.find(option::kSimplify),
          .skip_existing = config.find(option::kSkipExisting).value_or(false),
          .overwrite = request.overwrite,
          .reading_options = reading_options(config, request.sections),
          .shard = request.shard,
          .unfamiliar = unfamiliar_rule(config, request.sections.images),
          .on_written = request.on_written};
}

ProtectedInputs protected_inputs(const ClassifyRequest& request, const std::filesystem::path& aoi) {
  ProtectedInputs inputs{.files = {request.model}};
  if (!aoi.empty()) inputs.files.push_back(aoi);
  for (const DataSections& sections : {kTrainingData, kValidationData, kTestData, kEvaluationData}) {
    try {
      const DatasetSettings data =
          unlabelled_dataset_settings(request.as_given != nullptr ? *request.as_given : request.config, sections);
      inputs.images.push_back(data.images.selection);
      inputs.labels.push_back(data.labels.selection);
      if (!data.labels.aoi.empty()) inputs.labels.push_back({.files = {data.labels.aoi}});
    } catch (const Error&) {
      // The config has no such set.
    }
  }
  return inputs;
}

OutputRequest output_request(const ClassifyRequest& request) {
  const auto text = [&](const config::Option<std::string>& wanted) { return request.config.find(wanted).value_or(""); };
  return {.model_name = nasa::name_of_model(request.model),
          .map = text(option::kEvaluationOutput),
          .probabilities = text(option::kEvaluationProbabilities),
          .confidence = text(option::kConfidence),
          .novelty = text(option::kNovelty),
          .polygons = text(option::kPolygons),
          .polygon_format = text(option::kPolygonFormat),
          .quicklook = text(option::kQuicklook),
          .areas = text(option::kAreas),
          .inputs = protected_inputs(request, text(option::kMappedArea))};
}

nasa::MapOutputs use_nasa_outputs(const Model& model, const ClassifyRequest& request, const imagery::FoundFiles& images,
                                  OutputRequest& outputs) {
  nasa::MapOutputs translated = nasa::map_outputs(*request.as_nasa, request.config, request.sections, model,
                                                  outputs.model_name, request.overwrite, request.shard.count > 1);
  outputs.named_files = translated.files_for;
  for (const imagery::FoundFile& image : images.files) {
    const LabelledScene* scene = translated.scorer ? translated.scorer->labels_of(image.path) : nullptr;
    if (scene != nullptr) outputs.inputs.files.push_back(scene->labels->path());
  }
  return translated;
}

}  // namespace

Model load_for_mapping(const std::filesystem::path& path, const ClassifyRequest& request) {
  // A foreign file has no checksum. Once the model is in memory, its file no longer matters.
  const std::optional<FileVersion> before = is_file(path) ? file_version(path) : std::nullopt;
  Model model = load_model_for(path, request.config, request.as_autoencoder);
  if (before && !file_version(path).value_or(*before).has_contents_of(*before)) throw imagery::InputChanged(path);
  if (const auto side = request.tile_size; side && !model.shape().footprint.is_local) {
    model.tile_size = fitting_tile(model.network, std::ssize(model.inputs.bands), {*side, *side});
  }
  imagery::NodataValue& nodata = model.inputs.validity.nodata_value;
  nodata = unlabelled_dataset_settings(request.config, request.sections).own_nodata.value_or(nodata);
  return model;
}

Averaging averaging_for(const Model& model, const ClassifyRequest& request) {
  const auto load = [&](const std::string& path) { return load_for_mapping(path, request); };
  Averaging averaging = averaging_for(model, request.config, load);
  // NASA DELTA's configs hold 0 as its default, which must not bring the seams back.
  if (const auto overlap = request.config.find(option::kOverlap); overlap > 0) averaging.overlap = overlap;
  return averaging;
}

ClassifyResult classify(const ClassifyRequest& request) {
  check_options_agree(request);
  return classify(load_for_mapping(request.model, request), request);
}

ClassifyResult classify(const Model& model, const ClassifyRequest& request) {
  check_options_agree(request);
  OutputRequest outputs = output_request(request);
  MapSettings settings = map_settings(model, request);
  if (!outputs.areas.empty() && !request.as_nasa) model.output.task->require_classes("--areas");
  const DatasetSettings data = unlabelled_dataset_settings(request.config, request.sections);
  const imagery::FoundFiles images =
      find_scenes(for_model(data.images, model.inputs), data.labels.selection, imagery::Joining::all);

  std::optional<imagery::WatchedInputs> surveyed;
  if (request.as_nasa) surveyed.emplace();
  const nasa::MapOutputs nasa =
      request.as_nasa ? use_nasa_outputs(model, request, images, outputs) : nasa::MapOutputs();
  settings.scorer = nasa.scorer.get();
  BatchLog log(fingerprint_of_batch(model, settings));
  const std::vector<MapJob> jobs = plan_outputs(images, outputs, settings, log);
  Engine engine = engine_for(model, request.config);
  ClassifyResult result{model.classes, map_batch(engine, model, jobs, settings, log)};

  const auto write = [&](const std::filesystem::path& path, const std::string& text) {
    if (text.empty()) return;
    imagery::write_sealed_file(path, text);
    if (request.on_written) request.on_written(path);
    result.files.push_back(path);
  };
  if (!outputs.areas.empty()) write(outputs.areas, area_csv(model.classes, result.images));
  if (settings.scorer != nullptr && !is_follower()) {
    surveyed->check();
    result.confusion = nasa.scorer->overall();
    result.evidence.usual_shares = usual_shares(model);
    result.scores_text = nasa.scorer->report();
    write(nasa.results_file, result.scores_text);
  }
  log.clear_up(jobs, result.images);
  return result;
}

}  // namespace delta::ml
