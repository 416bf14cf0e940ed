#include "ml/prediction/classify.h"

#include <fmt/core.h>

#include <deque>
#include <numeric>

#include "base/atomic_file.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/band_statistics.h"
#include "imagery/raster_cache.h"
#include "ml/metrics/confusion_picture.h"
#include "ml/prediction/encodings.h"
#include "ml/prediction/map_scores.h"
#include "ml/prediction/predictor.h"

namespace delta::ml {
namespace {

using imagery::Scene;

// Holds a row of tiles of a Sentinel-2 granule that is stored in strips, with six 16-bit bands.
constexpr int64_t kCacheBytes = 160 << 20;

// Warns of imagery that is unlike the training data, early enough to stop a long run.
class InputWatch {
 public:
  // A survey has warned already.
  InputWatch(const Scene& scene, const InputDescription& inputs, bool was_surveyed)
      : scene_(scene), inputs_(inputs), statistics_(scene.band_count()), collar_(scene), warned_(was_surveyed) {}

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
  bool warned_;
};

void report_shares(const Scene& scene, const imagery::ClassTable& classes, const std::vector<int64_t>& pixels) {
  const int64_t total = std::accumulate(pixels.begin(), pixels.end(), int64_t{0});
  if (total == 0) {
    log::warning(fmt::format("'{}' has no valid pixel, so its map is all nodata", scene.path().string()));
    return;
  }
  if (classes.empty()) return;
  std::vector<std::string> shares;
  for (size_t index = 0; index < classes.size(); ++index) {
    if (pixels[index] == 0) continue;
    shares.push_back(fmt::format("{} {:.1f}%", classes[index].name,
                                 100.0 * static_cast<double>(pixels[index]) / static_cast<double>(total)));
  }
  log::note(
      fmt::format("{}: {} of {}", scene.path().filename().string(), join(shares), count_of(total, "valid pixel")));
}

void say_how_tiles_join(const Predictor& predictor, const Model& model, const ClassifySettings& settings) {
  const std::string size = describe(imagery::Size{model.tile_size.rows, model.tile_size.columns});
  if (predictor.is_seamless()) {
    if (settings.overlap > 0) log::note("classify.overlap (--overlap) has no effect: this network's map has no seams");
  } else if (!chunk_size(model.network)) {
    log::note(
        fmt::format("The network needs all of its input at once, so the map is blended from tiles of {} and "
                    "depends on them [io.tile_size, classify.overlap]",
                    size));
  } else {
    log::note(fmt::format("The map is {} from chunks of {} [classify.overlap]",
                          settings.overlap > 0 ? "blended" : "put together", size));
  }
}

void classify_scene(Predictor& predictor, const Model& model, const Scene& scene, const ClassifyJob& job,
                    const ClassifySettings& settings, Progress& progress) {
  const int64_t channels = predictor.output_channels();
  std::deque<EncodedRaster> rasters;
  for (const OutputRaster& raster : job.rasters) rasters.emplace_back(raster, model, channels, scene);
  const LabelledScene* labelled = settings.scores != nullptr ? settings.scores->labels_of(job.image.path) : nullptr;
  if (labelled != nullptr) settings.scores->start_image(*labelled);

  InputWatch watch(scene, model.inputs, labelled != nullptr);
  std::vector<int64_t> class_pixels(std::max<size_t>(model.classes.size(), 1));
  std::vector<int32_t> truth;
  const auto write = [&](const MapPiece& piece) {
    if (labelled != nullptr && !piece.probabilities.empty()) {
      labelled->read_truth(piece.window, truth);
      drop_classes_without_target(model.output, truth);
      settings.scores->add(piece.window, {piece.window.size(), channels, piece.probabilities, truth}, piece.classes);
    }
    for (EncodedRaster& raster : rasters) raster.write(piece, truth);
    for (const int32_t index : piece.classes) {
      if (index != imagery::kNoClass) ++class_pixels[model.classes.empty() ? 0 : index];
    }
  };
  predictor.predict(scene, predictor.plan(scene.size(), settings.tile_size),
                    {.on_piece = write, .on_input = [&](const imagery::Pixels& pixels) { watch.add(pixels); }},
                    progress);
  watch.finish();

  for (EncodedRaster& raster : rasters) raster.finish();
  for (EncodedRaster& raster : rasters) raster.commit(settings.threads);
  if (labelled != nullptr) {
    const ConfusionMatrix confusion = settings.scores->finish_image();
    if (!job.confusion.empty()) {
      write_file(job.confusion, confusion_pdf(confusion, model.classes, job.image.path.filename().string()));
    }
  }
  report_shares(scene, model.classes, class_pixels);
}

}  // namespace

void classify(Engine& engine, const Model& model, const std::vector<ClassifyJob>& jobs,
              const ClassifySettings& settings) {
  Predictor predictor(engine, model);
  // NASA DELTA's configs hold 0 as its default, which must not bring the seams back.
  if (settings.overlap > 0) predictor.set_overlap(*settings.overlap);
  const auto cache = std::make_shared<imagery::RasterCache>(kCacheBytes);
  std::vector<Scene> scenes;
  double megapixels = 0;
  imagery::Size largest_input;
  bool has_warned = settings.scores != nullptr;
  for (const ClassifyJob& job : jobs) {
    throw_if_interrupted();
    const Scene& scene = scenes.emplace_back(open_for_model(job.image.read_info(), model.inputs, cache));
    has_warned = has_warned || warn_if_unlike_training(model.inputs, scene);
    const std::vector<Tile> tiles = predictor.plan(scene.size(), settings.tile_size);
    if (tiles.empty()) {
      throw Error(
          fmt::format("'{}' is {}, all of which lies in the margin that the network's unpadded convolutions cut off",
                      job.image.path.string(), describe(scene.size())),
          "classify a larger image");
    }
    log::verbose(fmt::format("{}: {} of {}, halo included (--tile-size)", job.image.path.string(),
                             count_of(std::ssize(tiles), "tile"), describe(tiles[0].input.size())));
    megapixels += megapixels_of(tiles);
    if (tiles[0].input.area() > largest_input.area()) largest_input = tiles[0].input.size();
  }
  if (!jobs.empty()) predictor.check_memory(largest_input);

  say_how_tiles_join(predictor, model, settings);

  Progress progress("classifying", megapixels, "Mpx");
  for (size_t index = 0; index < jobs.size(); ++index) {
    if (jobs.size() > 1) progress.set_detail(fmt::format("image {} of {}", index + 1, jobs.size()));
    classify_scene(predictor, model, scenes[index], jobs[index], settings, progress);
    if (settings.on_written) settings.on_written(jobs[index]);
  }
}

}  // namespace delta::ml
