#include "ml/prediction/classify.h"

#include <fmt/core.h>

#include <numeric>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/band_statistics.h"
#include "imagery/map_writer.h"
#include "imagery/raster_cache.h"
#include "ml/prediction/predictor.h"

namespace delta::ml {
namespace {

using imagery::Scene;

// Holds a row of tiles of a Sentinel-2 granule that is stored in strips, with six 16-bit bands.
constexpr int64_t kCacheBytes = 160 << 20;

// Warns of imagery that is unlike the training data, early enough to stop a long run.
class InputWatch {
 public:
  InputWatch(const Scene& scene, const InputDescription& inputs)
      : scene_(scene), inputs_(inputs), statistics_(scene.band_count()), collar_(scene) {}

  void add(const imagery::Pixels& pixels) {
    constexpr int64_t kRowsSampled = 64;
    constexpr int64_t kTilesForFirstLook = 8;
    statistics_.add(pixels, std::max<int64_t>(1, pixels.window.rows / kRowsSampled));
    collar_.add(pixels);
    if (++tiles_ == kTilesForFirstLook) check_range();
  }

  void finish() {
    check_range();
    if (!collar_.found()) return;
    log::warning(fmt::format("'{}' has corners of zeros that are not declared as nodata, and they are classified too",
                             scene_.path().string()),
                 "if they lie outside the footprint, add --set dataset.images.nodata_value=0");
  }

 private:
  void check_range() {
    warned_ = warned_ || warn_if_out_of_range(inputs_, statistics_, fmt::format("'{}'", scene_.path().string()));
  }

  const Scene& scene_;
  const InputDescription& inputs_;
  imagery::BandStatistics statistics_;
  imagery::CollarDetector collar_;
  int64_t tiles_ = 0;
  bool warned_ = false;
};

void report_shares(const Scene& scene, const imagery::ClassTable& classes, const std::vector<int64_t>& pixels) {
  const int64_t total = std::accumulate(pixels.begin(), pixels.end(), int64_t{0});
  if (total == 0) {
    log::warning(fmt::format("'{}' has no valid pixel, so its map is all nodata", scene.path().string()));
    return;
  }
  std::vector<std::string> shares;
  for (size_t index = 0; index < classes.size(); ++index) {
    if (pixels[index] == 0) continue;
    shares.push_back(fmt::format("{} {:.1f}%", classes[index].name,
                                 100.0 * static_cast<double>(pixels[index]) / static_cast<double>(total)));
  }
  log::note(
      fmt::format("{}: {} of {}", scene.path().filename().string(), join(shares), count_of(total, "valid pixel")));
}

void classify_scene(Predictor& predictor, const Model& model, const Scene& scene, const ClassifyJob& job,
                    const ClassifySettings& settings, Progress& progress) {
  imagery::MapWriter map(job.map, scene.size(), scene.info().georeference, model.classes);
  std::optional<imagery::FloatRasterWriter> probabilities;
  if (!job.probabilities.empty()) {
    std::vector<std::string> names;
    for (const imagery::MapClass& entry : model.classes) names.push_back(entry.name);
    probabilities.emplace(job.probabilities, scene.size(), scene.info().georeference, names);
  }

  InputWatch watch(scene, model.inputs);
  std::vector<int64_t> class_pixels(model.classes.size());
  const auto write = [&](const MapPiece& piece) {
    map.write(piece.window, piece.classes);
    if (probabilities) probabilities->write(piece.window, piece.probabilities);
    for (const int32_t index : piece.classes) {
      if (index != imagery::kNoClass) ++class_pixels[index];
    }
  };
  predictor.predict(scene, predictor.plan(scene.size(), settings.tile_size),
                    {.on_piece = write, .on_input = [&](const imagery::Pixels& pixels) { watch.add(pixels); }},
                    progress);
  watch.finish();

  if (probabilities) probabilities->finish();
  map.commit(settings.threads);
  if (probabilities) probabilities->commit();
  report_shares(scene, model.classes, class_pixels);
}

}  // namespace

void classify(Engine& engine, const Model& model, const std::vector<ClassifyJob>& jobs,
              const ClassifySettings& settings) {
  Predictor predictor(engine, model);
  const auto cache = std::make_shared<imagery::RasterCache>(kCacheBytes);
  std::vector<Scene> scenes;
  double megapixels = 0;
  imagery::Size largest_input;
  bool has_warned = false;
  for (const ClassifyJob& job : jobs) {
    throw_if_interrupted();
    const Scene& scene = scenes.emplace_back(open_for_model(job.image, model.inputs, cache));
    has_warned = has_warned || warn_if_unlike_training(model.inputs, scene);
    const std::vector<Tile> tiles = predictor.plan(scene.size(), settings.tile_size);
    if (tiles.empty()) {
      throw Error(
          fmt::format("'{}' is {}, all of which lies in the margin that the network's unpadded convolutions cut off",
                      job.image.string(), describe(scene.size())),
          "classify a larger image");
    }
    log::verbose(fmt::format("{}: {} of {}, halo included (--tile-size)", job.image.string(),
                             count_of(std::ssize(tiles), "tile"), describe(tiles[0].input.size())));
    megapixels += megapixels_of(tiles);
    if (tiles[0].input.area() > largest_input.area()) largest_input = tiles[0].input.size();
  }
  if (!jobs.empty()) predictor.check_memory(largest_input);

  Progress progress("classifying", megapixels, "Mpx");
  for (size_t index = 0; index < jobs.size(); ++index) {
    if (jobs.size() > 1) progress.set_detail(fmt::format("image {} of {}", index + 1, jobs.size()));
    classify_scene(predictor, model, scenes[index], jobs[index], settings, progress);
    if (settings.on_written) settings.on_written(jobs[index]);
  }
}

}  // namespace delta::ml
