#include "workflows/mapping/classify.h"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "base/files/places.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "cluster/ranks/cluster.h"
#include "cluster/shards/rank_mapping.h"
#include "cluster/shards/shard_files.h"
#include "imagery/gdal/input_changes.h"
#include "imagery/maps/seal.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/vectors/area.h"
#include "ml/metrics/confusion_picture.h"
#include "ml/prediction/input_watch.h"
#include "ml/prediction/map_scores.h"
#include "ml/prediction/partners.h"
#include "workflows/mapping/batch_log.h"
#include "workflows/mapping/scene_outputs.h"
#include "workflows/mapping/wanted_outputs.h"

namespace delta::ml {
namespace {

using imagery::Scene;

// Holds a row of tiles of a Sentinel-2 granule that is stored in strips, with six 16-bit bands.
constexpr int64_t kCacheBytes = 160 << 20;

void report_shares(const Scene& scene, const imagery::ClassTable& classes, const imagery::ClassAreas& areas,
                   bool has_aoi) {
  if (areas.total_pixels() == 0) {
    log::warning(fmt::format("'{}' has no valid pixel{}, so its map is all nodata", scene.path().string(),
                             has_aoi ? " in the area of interest" : ""));
    return;
  }
  if (classes.empty()) return;
  std::vector<std::string> shares;
  for (size_t index = 0; index < classes.size(); ++index) {
    if (areas.pixels[index] > 0)
      shares.push_back(fmt::format("{} {:.1f}%", classes[index].name, 100 * areas.share_of(index)));
  }
  log::note(fmt::format("{}: {} of {}", scene.path().filename().string(), join(shares),
                        count_of(areas.total_pixels(), "valid pixel")));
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

struct SceneWork {
  const ClassifyJob& job;
  const ClassifyJob& rest;  // without the outputs that are kept
  const Scene& scene;
  const Stamps& stamps;
  imagery::WatchedInputs& inputs;
  const imagery::AreaOnGrid* area;  // null for the whole scene
};

class Batch {
 public:
  Batch(Engine& engine, const Model& model, const ClassifySettings& settings, const std::vector<ClassifyJob>& jobs,
        BatchLog& log)
      : model_(model),
        settings_(settings),
        predictor_(engine, model),
        log_(log),
        device_(fmt::format("{} {}", engine.device_name(), static_cast<int>(engine.precision()))),
        all_jobs_(jobs) {
    // NASA DELTA's configs hold 0 as its default, which must not bring the seams back.
    if (settings.overlap > 0) predictor_.set_overlap(*settings.overlap);
    prepare_averaging(settings.averaging, engine, predictor_);
    if (!settings.aoi.empty()) aoi_.emplace(settings.aoi);
    say_how_tiles_join(predictor_, model, settings);
  }

  BatchOutcome run() {
    const Shard shard = cluster() ? own_rank() : settings_.shard;
    const size_t whole = images_taken_whole(shard);
    std::vector<size_t> own;
    for (size_t index = 0; index < all_jobs_.size(); ++index) {
      if (index < whole ? shard.has(index) : !is_follower()) own.push_back(index);
    }
    jobs_ = std::ssize(own);
    if (own.empty() && !cluster() && shard.count > 1) {
      log::note(fmt::format("Shard {}/{} has nothing to do, as there are fewer images than shards [--shard]",
                            shard.index, shard.count));
    }
    if (cluster()) check_ranks_agree(all_jobs_, log_.batch().text());
    // What a follower says from here on is about its own images.
    if (is_follower()) {
      log::redirect({});
      progress_.hide();
    }
    for (const size_t index : own) {
      shared_job_ = index < whole ? std::nullopt : std::optional(index);
      outcome_.images.push_back(take(all_jobs_[index]));
      outcome_.images.back().job = index;
    }
    if (is_follower())
      help_with_shared_scenes([&](const SceneOrder& order, const PieceSink& sink) { help(order, sink); });
    if (cluster() && !is_follower()) end_shared_scenes();
    // The leader clears up for all.
    if (is_follower()) log_.release();
    if (cluster()) gather_outcomes(outcome_.images);
    if (first_outside_ && !is_follower() && aoi_misses_all_images(own)) aoi_->fail_to_touch(*first_outside_);
    outcome_.jobs = all_jobs_;
    return std::move(outcome_);
  }

 private:
  // The rest have their tiles shared. Scores are pooled by the one who writes.
  size_t images_taken_whole(Shard shard) const {
    if (!cluster()) return splits_images(all_jobs_, shard) ? 0 : all_jobs_.size();
    return settings_.scores != nullptr ? 0 : all_jobs_.size() / shard.count * shard.count;
  }

  ImageOutcome take(const ClassifyJob& job) {
    throw_if_interrupted();
    ++taken_;
    if (jobs_ > 1) progress_.set_detail(fmt::format("image {} of {}", taken_, jobs_));
    return all_jobs_.size() == 1 || settings_.scores != nullptr ? map(job) : map_or_report(job);
  }

  // With a cache of its own, so that nothing of a scene outlasts it.
  Scene open(const ClassifyJob& job) const {
    return open_for_model(job.image.read_info(), model_.inputs, std::make_shared<imagery::RasterCache>(cache_bytes_));
  }

  void help(const SceneOrder& order, const PieceSink& sink) {
    if (order.tiles.empty()) return;
    const Scene scene = open(all_jobs_.at(order.job));
    const auto area = aoi_ ? std::optional(aoi_->on(scene.info())) : std::nullopt;
    predictor_.check_memory(order.tiles[0].input.size());
    predict_watched(all_jobs_[order.job], scene, order.tiles, area ? &*area : nullptr,
                    {sink, {}, order.needs_probabilities});
  }

  // True if the imagery has been warned of.
  bool predict_watched(const ClassifyJob& job, const Scene& scene, std::span<const Tile> tiles,
                       const imagery::AreaOnGrid* area, PredictionSinks sinks) {
    predictor_.set_partners(open_partners(settings_.averaging, [&] { return job.image.read_info(); }));
    InputWatch watch(scene, model_.inputs, labels_of(job) != nullptr);
    sinks.on_input = [&](const imagery::Pixels& rows) { watch.add(rows); };
    predictor_.predict(scene, tiles, sinks, progress_, area);
    return watch.finish();
  }

  bool aoi_misses_all_images(const std::vector<size_t>& own) const {
    const int64_t outside = outcome_.count(ImageStatus::outside_aoi);
    if (outside == std::ssize(all_jobs_)) return true;
    if (cluster() || outside < std::ssize(own)) return false;
    return std::ranges::none_of(all_jobs_, [&](const ClassifyJob& job) {
      try {
        const Scene scene = open(job);
        return aoi_->on(scene.info()).touches(whole(scene.size()));
      } catch (const Error&) {
        return true;  // the shard that takes it reports its fault
      }
    });
  }

  ImageOutcome map_or_report(const ClassifyJob& job) {
    const std::string name = job.image.path.string();
    const auto report = [&](const std::string& message, std::string_view hint) {
      log::error(message.find(name) == std::string::npos ? fmt::format("{}: {}", name, message) : message, hint);
      return ImageOutcome{.status = ImageStatus::failed, .error = message};
    };
    try {
      return map(job);
    } catch (const WriteFailure&) {
      throw;
    } catch (const Error& error) {
      return report(error.what(), error.hint());
    } catch (const std::filesystem::filesystem_error& error) {
      return report(error.what(), {});
    }
  }

  ImageOutcome map(const ClassifyJob& job) {
    imagery::WatchedInputs inputs;
    const Scene scene = open(job);
    const Stamps stamps(log_.batch(), scene, settings_);
    const ClassifyJob rest = settings_.skip_existing || was_finished(job, stamps) ? rest_of(job, stamps) : job;
    if (rest.outputs().empty()) return keep(job);
    const auto area = aoi_ ? std::optional(aoi_->on(scene.info())) : std::nullopt;
    if (area && !area->touches(whole(scene.size()))) {
      if (all_jobs_.size() > 1)
        log::note(fmt::format("{}: outside the area of interest, so it gets no map", scene.path().string()));
      if (!first_outside_) first_outside_ = scene.info();
      return {.status = ImageStatus::outside_aoi};
    }
    if ((settings_.skip_existing || log_.continues_dead_run()) && !settings_.overwrite) {
      for (const auto& [path, content] : rest.outputs()) check_unchanged(path);
    }
    const std::optional<imagery::ClassAreas> areas =
        compute({job, rest, scene, stamps, inputs, area ? &*area : nullptr});
    if (!areas) return {.status = ImageStatus::partial};
    report_shares(scene, model_.classes, *areas, area.has_value());
    if (settings_.on_written) settings_.on_written(settings_.skip_existing ? rest : job);
    return {.status = ImageStatus::mapped, .areas = has_class_map(job) ? areas : std::nullopt};
  }

  // By a run of the same command that died later. Scores need the pieces, so a scored image goes on from its tiles.
  bool was_finished(const ClassifyJob& job, const Stamps& stamps) const {
    const auto is_to_be_replaced = [&](const auto& output) {
      return settings_.overwrite && is_file(output.first) && !imagery::is_sealed(output.first);
    };
    return labels_of(job) == nullptr && log_.has_reached(job, stamps) &&
           std::ranges::none_of(job.outputs(), is_to_be_replaced);
  }

  ImageOutcome keep(const ClassifyJob& job) const {
    log::verbose(fmt::format("{}: up to date", job.image.path.string()));
    if (!settings_.skip_existing && settings_.on_written) settings_.on_written(job);
    return {.status = settings_.skip_existing ? ImageStatus::up_to_date : ImageStatus::mapped,
            .areas = has_class_map(job) ? stored_areas(job) : std::nullopt};
  }

  bool has_class_map(const ClassifyJob& job) const {
    return !model_.classes.empty() && job.rasters.front().encoding == Encoding::map;
  }

  std::optional<imagery::ClassAreas> stored_areas(const ClassifyJob& job) const {
    std::optional<imagery::ClassAreas> areas = imagery::read_class_areas(job.map());
    if (areas && areas->pixels.size() != model_.classes.size()) areas.reset();
    return areas;
  }

  // To be kept, a class map must still have its attribute table, from which its areas are taken.
  ClassifyJob rest_of(const ClassifyJob& job, const Stamps& stamps) const {
    ClassifyJob rest = stamps.rest_of(job);
    const bool keeps_map = rest.rasters.empty() || rest.map() != job.map();
    if (keeps_map && has_class_map(job) && !stored_areas(job)) {
      rest.rasters.insert(rest.rasters.begin(), job.rasters.front());
    }
    return rest;
  }

  std::vector<Tile> plan_tiles(const Scene& scene, const imagery::AreaOnGrid* area) {
    std::vector<Tile> tiles = predictor_.plan(scene.size(), settings_.tile_size);
    if (tiles.empty()) {
      throw Error(
          fmt::format("'{}' is {}, all of which lies in the margin that the network's unpadded convolutions cut off",
                      scene.path().string(), describe(scene.size())),
          "classify a larger image");
    }
    const imagery::Size input = tiles[0].input.size();
    if (input.area() > largest_input_) predictor_.check_memory(input);
    largest_input_ = std::max(largest_input_, input.area());
    go_to_and_fro(tiles);
    if (area != nullptr) std::erase_if(tiles, [&](const Tile& tile) { return !area->touches(tile.piece); });
    log::verbose(fmt::format("{}: {} of {}, halo included (--tile-size)", scene.path().string(),
                             count_of(std::ssize(tiles), "tile"), describe(input)));
    ++planned_;
    return tiles;
  }

  // The images to come have not been opened, and are taken to be like those so far.
  void expect_work(std::span<const Tile> tiles) {
    megapixels_ += megapixels_of(tiles);
    progress_.set_total(megapixels_ * (1 + static_cast<double>(jobs_ - taken_) / static_cast<double>(planned_)));
  }

  const LabelledScene* labels_of(const ClassifyJob& job) const {
    return settings_.scores != nullptr ? settings_.scores->labels_of(job.image.path) : nullptr;
  }

  // Who computes which tile. Unset if it is left to another shard to write the outputs.
  std::optional<imagery::ClassAreas> compute(const SceneWork& work) {
    const std::vector<Tile> tiles = plan_tiles(work.scene, work.area);
    const int64_t channels = predictor_.output_channels();
    const Detail detail = labels_of(work.job) != nullptr ? Detail::all_outputs : detail_for(work.job, model_);
    const bool with_probabilities = detail != Detail::classes;
    const auto predict = [&](std::span<const Tile> some, const PieceSink& sink) {
      return predict_unchanged(work, some, {sink, {}, with_probabilities});
    };
    if (!shared_job_) return write_resumably(work, tiles, detail, predict);
    if (cluster()) {
      return write_resumably(work, tiles, detail, [&](std::span<const Tile> some, const PieceSink& sink) {
        compute_with_followers({*shared_job_, with_probabilities, {some.begin(), some.end()}}, channels, predict, sink);
      });
    }
    ShardFiles files(work.job.map(), work.stamps.of_raster(with_probabilities ? Encoding::outputs : Encoding::map),
                     settings_.shard, tiles);
    files.write_own([&](std::span<const Tile> some, const PieceSink& sink) {
      predict(some, sink);
      work.inputs.check();
    });
    if (!files.claim_to_join(work.scene.path().filename().string())) return std::nullopt;
    imagery::ClassAreas areas = write_outputs(work, [&](const PieceSink& sink) { files.read_all(channels, sink); });
    files.remove();
    return areas;
  }

  // Stops soon after an input has changed, which is also the likelier cause if one cannot be read.
  bool predict_unchanged(const SceneWork& work, std::span<const Tile> tiles, PredictionSinks sinks) {
    expect_work(tiles);
    sinks.on_piece = [&, on_piece = sinks.on_piece](const MapPiece& piece) {
      work.inputs.check_now_and_then();
      on_piece(piece);
    };
    try {
      return predict_watched(work.job, work.scene, tiles, work.area, sinks);
    } catch (const Error&) {
      work.inputs.check(imagery::Servers::not_asked);
      throw;
    }
  }

  imagery::ClassAreas write_resumably(const SceneWork& work, std::span<const Tile> tiles, Detail detail,
                                      const TileSource& source) {
    const bool is_scored = labels_of(work.job) != nullptr;
    if (tiles.size() == 1 && !is_scored)
      return write_outputs(work, [&](const PieceSink& sink) { source(tiles, sink); });
    TileLog finished(work.job.map(), work.stamps.of_work() + device_, tiles, detail, predictor_.output_channels());
    try {
      imagery::ClassAreas areas =
          write_outputs(work, [&](const PieceSink& sink) { finished.hand_over(work.scene.path(), source, sink); });
      // The scores are written at the batch's end, and would need the pieces again after a kill.
      if (!is_scored) finished.remove();
      return areas;
    } catch (const imagery::InputChanged&) {
      finished.remove();
      throw;
    } catch (const Error&) {
      if (!finished.has_earlier_work()) finished.remove();
      throw;
    } catch (const Interrupted&) {
      if (!finished.is_empty()) log::note("The finished tiles are kept, and the same command goes on from them.");
      throw;
    }
  }

  imagery::ClassAreas write_outputs(const SceneWork& work, const std::function<void(const PieceSink&)>& produce) {
    const ClassifyJob& job = work.job;
    const int64_t channels = predictor_.output_channels();
    SceneOutputs outputs(work.rest, model_, channels, work.scene, settings_, work.stamps);
    MapScores* scores = settings_.scores;
    const LabelledScene* labelled = labels_of(job);
    if (labelled != nullptr) scores->start_image(*labelled);

    std::vector<int32_t> truth;
    const auto write = [&](const MapPiece& piece) {
      if (labelled != nullptr && !piece.probabilities.empty()) {
        labelled->read_truth(piece.window, truth);
        drop_classes_without_target(model_.output, truth);
        for (size_t pixel = 0; pixel < truth.size(); ++pixel) {
          if (piece.classes[pixel] == imagery::kNoClass) truth[pixel] = imagery::kNoClass;
        }
        scores->add(piece.window, {piece.window.size(), channels, piece.probabilities, truth}, piece.classes);
      }
      outputs.write(piece, truth);
    };
    produce(write);
    work.inputs.check();

    imagery::ClassAreas areas = outputs.finish();
    log_.commit(job, work.stamps, [&] { outputs.commit(); });
    if (labelled == nullptr) return areas;
    const ConfusionMatrix confusion = scores->finish_image();
    if (!job.confusion.empty()) {
      imagery::write_sealed_file(job.confusion,
                                 confusion_pdf(confusion, model_.classes, work.scene.path().filename().string()));
    }
    return areas;
  }

  const Model& model_;
  const ClassifySettings& settings_;
  Predictor predictor_;
  BatchLog& log_;
  std::string device_;  // another rounds differently
  std::optional<imagery::Area> aoi_;
  std::optional<imagery::RasterInfo> first_outside_;
  Progress progress_{"classifying", 0, "Mpx"};
  double megapixels_ = 0;
  int64_t cache_bytes_ = std::min(kCacheBytes, available_memory() / 4);
  int64_t largest_input_ = 0;
  const std::vector<ClassifyJob>& all_jobs_;
  int64_t jobs_ = 0;  // that this process takes
  // Of the job in hand, if its tiles are shared.
  std::optional<size_t> shared_job_;
  int64_t taken_ = 0;
  int64_t planned_ = 0;
  BatchOutcome outcome_;
};

}  // namespace

BatchOutcome classify(Engine& engine, const Model& model, const std::vector<ClassifyJob>& jobs,
                      const ClassifySettings& settings, BatchLog& log) {
  for (const ClassifyJob& job : jobs) check_wanted(model, job, settings);
  return Batch(engine, model, settings, jobs, log).run();
}

BatchOutcome classify(Engine& engine, const Model& model, const std::vector<ClassifyJob>& jobs,
                      const ClassifySettings& settings) {
  BatchLog log(fingerprint_of_batch(model, settings));
  BatchOutcome outcome = classify(engine, model, jobs, settings, log);
  log.clear_up(outcome);
  return outcome;
}

}  // namespace delta::ml
