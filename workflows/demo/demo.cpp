#include "workflows/demo/demo.h"

#include <fmt/core.h>

#include "base/files/buckets.h"
#include "base/files/places.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/shared_work.h"
#include "imagery/labels/labels.h"
#include "imagery/maps/map_writer.h"
#include "imagery/rasters/raster_cache.h"
#include "runs/config/options.h"
#include "workflows/demo/comparison.h"
#include "workflows/mapping/batch.h"
#include "workflows/mapping/model_config.h"
#include "workflows/training/local_run.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr int kTrainingScenes = 8;
constexpr imagery::Size kTrainingSize{256, 256};
constexpr imagery::Size kUnseenSize{400, 400};

// Also marks a folder as the demo's own.
constexpr const char* kFirstLine = "# Written by `delta demo`. Copy it, and point it at your own images and labels.";

constexpr const char* kConfigTemplate = R"({}
# Paths are relative to this file.
dataset:
  images: training/images   # a file, folder, glob or list
  labels: training/labels   # rasters of class values, paired with the images by name
  classes:                  # optional: found from the labels otherwise
{}
train:
  validation: {{images: validation/images, labels: validation/labels}}
  total_steps: 300          # short, for the demo; leave it out and delta plans the length
io:
  tile_size: 64             # small, for the demo; leave it out too
test: {{images: test/images, labels: test/labels}}   # never used in training
evaluate: {{images: test/images, output: maps}}      # for `delta evaluate`
)";

std::string config_text() {
  std::string classes;
  for (const imagery::MapClass& entry : landscape_classes()) {
    classes += fmt::format("{}    {}: {{name: {}, color: '{}'}}", classes.empty() ? "" : "\n", entry.value, entry.name,
                           imagery::format_color(entry.color));
  }
  return fmt::format(kConfigTemplate, kFirstLine, classes);
}

void check_folder_is_ours(const fs::path& folder, const fs::path& config) {
  std::error_code problem;
  if (is_bucket_url(folder)) throw Error("the demo writes to a local folder only", "name one on this machine");
  if (!fs::exists(folder, problem) || (fs::is_directory(folder, problem) && fs::is_empty(folder, problem))) return;
  const std::string text = is_file(config) ? first_bytes_of(config, std::ssize(config_text()) + 1) : "";
  if (text == config_text()) return;
  if (text.starts_with(kFirstLine)) {
    throw Error(fmt::format("'{}' has been edited, and the demo would replace it", config.string()),
                "name a new folder for the demo, or remove this one");
  }
  throw Error(fmt::format("'{}' exists, and is not the folder of an earlier demo", folder.string()),
              "name a new or empty folder");
}

// Each scene gets its own patch of the open Atlantic, where nobody will take it for real ground.
Landscape write_scene(const fs::path& set, const std::string& name, imagery::Size size, int seed) {
  throw_if_interrupted();
  constexpr int kUtmZone25North = 32625;
  const imagery::Georeference grid = imagery::north_up_grid(kUtmZone25North, 500'000 + 1000 * seed, 3'000'000, 2);
  Landscape landscape = generate_landscape(size, seed);
  imagery::FloatRasterWriter image(set / "images" / name, size, grid, {kLandscapeBands.begin(), kLandscapeBands.end()});
  image.write(whole(size), landscape.reflectance);
  image.commit();
  imagery::MapWriter labels(set / "labels" / name, size, grid, landscape_classes());
  labels.write(whole(size), landscape.classes);
  labels.commit();
  return landscape;
}

std::vector<int32_t> read_map(const fs::path& path, const imagery::ClassTable& table) {
  constexpr auto kEncoding = imagery::LabelEncoding::index;
  const imagery::RasterInfo info = imagery::read_label_info(path);
  const imagery::LabelRaster map(info, kEncoding, {}, {table, kEncoding, {}},
                                 std::make_shared<imagery::RasterCache>(1 << 20));
  std::vector<int32_t> classes;
  map.read_classes(whole(info.size), classes);
  return classes;
}

}  // namespace

DemoResult run_demo(const fs::path& folder, config::Layers layers) {
  DemoResult result{.config = folder / "config.yaml",
                    .image = folder / "test/images/unseen.tif",
                    .map = folder / "map.tif",
                    .picture = folder / "comparison.png"};
  check_folder_is_ours(folder, result.config);
  write_file(result.config, config_text());
  layers.files.insert(layers.files.begin(), result.config);
  const config::Config config = config::load_layers(config_schema(), layers);
  set_sharing_threads(thread_count(config));

  log::note(fmt::format("Generating synthetic four-band scenes in '{}'", folder.string()));
  for (int seed = 1; seed <= kTrainingScenes; ++seed) {
    write_scene(folder / "training", fmt::format("scene_{}.tif", seed), kTrainingSize, seed);
  }
  write_scene(folder / "validation", "scene.tif", kTrainingSize, kTrainingScenes + 1);
  result.landscape = write_scene(folder / "test", result.image.filename().string(), kUnseenSize, kTrainingScenes + 2);

  fs::remove_all(folder / "run");
  result.model = train_locally(config, {.run_folder = folder / "run", .configs = layers.files}).model;

  const Model model = load_model_for(result.model, config);
  Engine engine = engine_for(model, config);
  map_batch(engine, model, {{{result.image}, {{result.map}}}});
  result.classes = read_map(result.map, landscape_classes());
  result.confusion = ConfusionMatrix(static_cast<int>(landscape_classes().size()));
  result.confusion.add(result.landscape.classes, result.classes);
  write_png(result.picture, draw_comparison(result.landscape, result.classes, whole(kUnseenSize), 1, 8));
  return result;
}

}  // namespace delta::ml
