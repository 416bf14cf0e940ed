#include "subcommands/mapping.h"

#include "imagery/scene_search.h"
#include "ml/options/nasa_options.h"
#include "ml/options/options.h"
#include "ml/prediction/model_config.h"

namespace delta::cli {
namespace {

constexpr int64_t kLargestTile = 1'000'000;

void print_outputs(const ml::ClassifyJob& job) {
  for (const ml::OutputRaster& raster : job.rasters) print(raster.path.string() + "\n");
  if (!job.confusion.empty()) print(job.confusion.string() + "\n");
}

}  // namespace

Flag tile_size_flag() {
  return {"--tile-size", "N", "The side of the piece of map computed at a time. A seamless map does not depend on it."};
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

ml::ClassifySettings classify_settings(const Invocation& invocation, const config::Config& config) {
  return {.tile_size = invocation.integer("--tile-size", 1, kLargestTile),
          .threads = ml::thread_count(config),
          .on_written = print_outputs,
          .overlap = config.find(ml::option::kOverlap)};
}

void write_maps(const Invocation& invocation, const config::Config& config, const ml::DataSections& sections,
                const ml::OutputRequest& request) {
  const ml::ClassifySettings settings = classify_settings(invocation, config);
  const ml::Model model = model_for_mapping(request.model, invocation, config, sections);
  const std::vector<ml::ClassifyJob> jobs = ml::plan_outputs(images_to_map(config, sections, model), request);
  Engine engine = ml::engine_for(model, config);
  ml::classify(engine, model, jobs, settings);
}

}  // namespace delta::cli
