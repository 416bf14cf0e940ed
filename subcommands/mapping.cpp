#include "subcommands/mapping.h"

#include <fmt/core.h>

#include <set>
#include <sstream>

#include "base/atomic_file.h"
#include "config/json.h"
#include "imagery/scene_search.h"
#include "imagery/seal.h"
#include "ml/options/nasa_options.h"
#include "ml/options/options.h"
#include "ml/options/output_options.h"
#include "ml/prediction/model_config.h"
#include "ml/prediction/partners.h"
#include "ml/prediction/wanted_outputs.h"

namespace delta::cli {
namespace {

constexpr int64_t kLargestTile = 1'000'000;

ml::Shard shard_of(const Invocation& invocation) {
  const std::optional<std::string> text = invocation.text("--shard");
  if (!text) return {};
  ml::Shard shard;
  std::istringstream parts(*text);
  const bool is_pair = parts >> shard.index && parts.get() == '/' && parts >> shard.count && parts.eof();
  if (is_pair && shard.index >= 0 && shard.index < shard.count) return shard;
  throw UsageError(fmt::format("--shard must be I/N, with I from 0 to N-1, but got '{}'", *text),
                   "for eight shards, run 0/8 to 7/8; in Slurm, --array=0-7");
}

void print_outputs(const ml::ClassifyJob& job) {
  for (const auto& [path, content] : job.outputs()) print(path.string() + "\n");
}

// All keys of the images but those that select them, since a batch may be moved or added to.
std::string reading_options(const config::Config& config, const ml::DataSections& sections) {
  const std::set<std::string> selecting = {"files", "directory", "file_list", "extension"};
  std::string text;
  for (const auto& [key, section, option] : config.schema().entries()) {
    const bool applies = section == sections.images || section == ml::kTrainingData.images;
    if (!applies || selecting.contains(option->key) || !config.is_set_by_user(*option, section)) continue;
    text += fmt::format("{}={}\n", option->key, config::to_json(config.value(*option, section)));
  }
  return text;
}

void add_named_data(const config::Config& config, ml::OutputRequest& request) {
  for (const ml::DataSections& sections :
       {ml::kTrainingData, ml::kValidationData, ml::kTestData, ml::kEvaluationData}) {
    try {
      const ml::DatasetSettings data = ml::unlabelled_dataset_settings(config, sections);
      request.named_images.push_back(data.images.selection);
      request.named_labels.push_back(data.labels.selection);
      if (!data.labels.aoi.empty()) request.named_labels.push_back({.files = {data.labels.aoi}});
    } catch (const Error&) {
      // The config has no such set.
    }
  }
}

}  // namespace

std::vector<Flag> output_flags() {
  namespace option = ml::option;
  std::vector<Flag> flags = {
      flag_of(option::kEvaluationOutput, "MAP"),
      flag_of(option::kEvaluationProbabilities, "FILE"),
      flag_of(option::kConfidence, "FILE"),
      flag_of(option::kPolygons, "FILE"),
      flag_of(option::kPolygonFormat, "FORMAT"),
      flag_of(option::kMinArea, "AREA"),
      flag_of(option::kSimplify, "LENGTH"),
      flag_of(option::kAreas, "FILE"),
      flag_of(option::kQuicklook, "FILE"),
      flag_of(option::kMappedArea, "FILE"),
      flag_of(option::kSkipExisting, ""),
      {"--shard", "I/N", "Does part I (from 0) of N, for a job array: some of the images, or some tiles of each."},
      {"--tile-size", "N", "The side of the piece of map computed at a time. A seamless map does not depend on it."}};
  flags.front().short_name = "-o";
  return flags + averaging_flags();
}

std::vector<Flag> averaging_flags() {
  Flag with = flag_of(ml::option::kPartners, "MODEL");
  with.help += " Repeats.";
  with.repeats = true;
  return {flag_of(ml::option::kAverageViews, ""), with};
}

ml::Averaging averaging_for(const ml::Model& first, const config::Config& config,
                            const std::function<ml::Model(const std::string&)>& load) {
  ml::Averaging averaging{.over_views = config.find(ml::option::kAverageViews).value_or(false)};
  for (const std::string& path : config.find(ml::option::kPartners).value_or(std::vector<std::string>())) {
    const int number = static_cast<int>(averaging.partners.size()) + 1;
    averaging.partners.push_back(std::make_shared<const ml::Model>(ml::as_partner(load(path), first, path, number)));
  }
  return averaging;
}

ml::OutputRequest output_request(const std::filesystem::path& model, const Invocation& invocation,
                                 const config::Config& config, const config::Config& as_given) {
  namespace option = ml::option;
  const auto text = [&](const config::Option<std::string>& wanted) { return config.find(wanted).value_or(""); };
  for (const config::AnyOption* detail : config::OptionList{&option::kSimplify, &option::kPolygonFormat}) {
    if (config.value(*detail).is_null() || !text(option::kPolygons).empty()) continue;
    throw UsageError(fmt::format("{} ({}) is for polygons, and none are asked for", detail->flag, detail->key),
                     "add --polygons, or leave it out");
  }
  ml::OutputRequest request{.model = model,
                            .map = text(option::kEvaluationOutput),
                            .probabilities = text(option::kEvaluationProbabilities),
                            .overwrite = invocation.overwrite(),
                            .skip_existing = config.find(option::kSkipExisting).value_or(false),
                            .confidence = text(option::kConfidence),
                            .polygons = text(option::kPolygons),
                            .polygon_format = text(option::kPolygonFormat),
                            .quicklook = text(option::kQuicklook),
                            .areas = text(option::kAreas),
                            .aoi = text(option::kMappedArea),
                            .shard = shard_of(invocation)};
  if (request.shard.count > 1 && !request.areas.empty()) {
    throw UsageError("--areas is one table of all images, which no shard has",
                     "once all shards have ended, run the command without --shard, and with --skip-existing");
  }
  add_named_data(as_given, request);
  return request;
}

ml::Model model_for_mapping(const std::filesystem::path& path, const Invocation& invocation,
                            const config::Config& config, const ml::DataSections& sections) {
  ml::Model model = ml::load_model_for(path, config, invocation.has("--autoencoder"));
  if (const auto side = invocation.integer("--tile-size", 1, kLargestTile); side && !model.shape().footprint.is_local) {
    model.tile_size = ml::fitting_tile(model.network, std::ssize(model.inputs.bands), {*side, *side});
  }
  imagery::NodataValue& nodata = model.inputs.validity.nodata_value;
  nodata = ml::unlabelled_dataset_settings(config, sections).own_nodata.value_or(nodata);
  return model;
}

imagery::FoundFiles images_to_map(const config::Config& config, const ml::DataSections& sections,
                                  const ml::Model& model) {
  const ml::DatasetSettings settings = ml::unlabelled_dataset_settings(config, sections);
  return find_scenes(ml::for_model(settings.images, model.inputs), settings.labels.selection, imagery::Joining::all);
}

ml::ClassifySettings classify_settings(const ml::Model& model, const Invocation& invocation,
                                       const config::Config& config, const ml::DataSections& sections) {
  return {.tile_size = invocation.integer("--tile-size", 1, kLargestTile),
          .on_written = print_outputs,
          .overlap = config.find(ml::option::kOverlap),
          .aoi = config.find(ml::option::kMappedArea).value_or(""),
          .min_area = config.find(ml::option::kMinArea),
          .simplify = config.find(ml::option::kSimplify),
          .skip_existing = config.find(ml::option::kSkipExisting).value_or(false),
          .overwrite = invocation.overwrite(),
          .reading_options = reading_options(config, sections),
          .shard = shard_of(invocation),
          .averaging = averaging_for(model, config, [&](const std::string& path) {
            return model_for_mapping(path, invocation, config, sections);
          })};
}

void write_maps(const Invocation& invocation, const config::Config& config, const ml::DataSections& sections,
                const std::filesystem::path& model_path, const config::Config& as_given) {
  const ml::OutputRequest request = output_request(model_path, invocation, config, as_given);
  const ml::Model model = model_for_mapping(model_path, invocation, config, sections);
  const ml::ClassifySettings settings = classify_settings(model, invocation, config, sections);
  if (!request.areas.empty()) ml::check_gives_classes(model, "--areas");
  const std::vector<ml::ClassifyJob> jobs = ml::plan_outputs(images_to_map(config, sections, model), request);
  Engine engine = ml::engine_for(model, config);
  const ml::BatchOutcome outcome = ml::classify(engine, model, jobs, settings);
  if (!outcome.areas.empty()) {
    if (!request.areas.empty()) {
      write_file(request.areas, ml::area_csv(model.classes, outcome.areas));
      imagery::seal(request.areas);
      print(request.areas.string() + "\n");
    }
    print("\n" + ml::area_table(model.classes, outcome.areas));
  }
  outcome.conclude();
}

}  // namespace delta::cli
