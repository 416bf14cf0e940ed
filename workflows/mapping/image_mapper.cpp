#include "workflows/mapping/image_mapper.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files/places.h"
#include "base/log.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "cluster/ranks/cluster.h"
#include "imagery/gdal/input_changes.h"
#include "imagery/maps/seal.h"
#include "imagery/rasters/raster_cache.h"
#include "ml/novelty/first_look.h"
#include "workflows/mapping/map_styles.h"
#include "workflows/mapping/outputs.h"
#include "workflows/mapping/scene_outputs.h"

namespace delta::ml {
namespace {

using imagery::Scene;

void report_shares(const Scene& scene, const imagery::ClassTable& classes, const imagery::ClassAreas& areas,
                   bool has_aoi, std::optional<double> unfamiliar) {
  if (areas.total_pixels() == 0) {
    log::warning(fmt::format("'{}' has no valid pixel{}, so its map is all nodata", scene.path().string(),
                             has_aoi ? " in the area of interest" : ""));
    return;
  }
  std::vector<std::string> shares;
  for (size_t index = 0; index < classes.size(); ++index) {
    if (areas.pixels[index] > 0)
      shares.push_back(fmt::format("{} {:.1f}%", classes[index].name, 100 * areas.share_of(index)));
  }
  std::vector<std::string> parts;
  if (!shares.empty()) parts.push_back(join(shares) + " of " + count_of(areas.total_pixels(), "valid pixel"));
  if (unfamiliar) parts.push_back(describe_share(*unfamiliar) + " unfamiliar");
  if (!parts.empty()) log::note(fmt::format("{}: {}", scene.path().filename().string(), join(parts, "; ")));
}

void say_how_tiles_join(const Predictor& predictor) {
  const Model& model = predictor.model();
  const bool has_overlap = predictor.averaging().overlap.has_value();
  const std::string size = describe(imagery::Size{model.tile_size.rows, model.tile_size.columns});
  if (predictor.is_seamless()) {
    if (has_overlap) log::note("classify.overlap (--overlap) has no effect: this network's map has no seams");
  } else if (!chunk_size(model.network)) {
    log::note(
        fmt::format("The network needs all of its input at once, so the map is blended from tiles of {} and "
                    "depends on them [io.tile_size, classify.overlap]",
                    size));
  } else {
    log::note(fmt::format("The map is {} from chunks of {} [classify.overlap]",
                          has_overlap ? "blended" : "put together", size));
  }
}

bool has_class_map(const MapJob& job, const Model& model) { return model.has_classes() && !job.files.front().encoding; }

// From the attribute table of the class map that is in place.
std::optional<imagery::ClassAreas> stored_areas(const MapJob& job, const Model& model) {
  if (!has_class_map(job, model)) return std::nullopt;
  std::optional<imagery::ClassAreas> areas = imagery::read_class_areas(job.map());
  if (areas && areas->pixels.size() == model.classes.size()) return std::move(*areas);
  return std::nullopt;
}

}  // namespace

int64_t scene_cache_bytes() {
  // Holds a row of tiles of a Sentinel-2 granule that is stored in strips, with six 16-bit bands.
  constexpr int64_t kCacheBytes = 160 << 20;
  return std::min(kCacheBytes, available_memory() / 4);
}

Scene open_to_map(const imagery::FoundFile& image, const Model& model, int64_t cache_bytes) {
  return open_for_model(image.read_info(), model.inputs, std::make_shared<imagery::RasterCache>(cache_bytes));
}

std::vector<Tile> plan_map(Predictor& predictor, const Scene& scene, std::optional<int64_t> tile_size) {
  std::vector<Tile> tiles = predictor.plan(scene.size(), tile_size);
  if (!tiles.empty()) return serpentine_order(std::move(tiles));
  throw Error(
      fmt::format("'{}' is {}, all of which lies in the margin that the network's unpadded convolutions cut off",
                  scene.path().string(), describe(scene.size())),
      "classify a larger image");
}

struct ImageMapper::OpenImage {
  const MapJob& job;
  imagery::WatchedInputs inputs;  // before the scene, so that it notes the scene's files
  Scene scene;
  std::optional<imagery::AreaOnGrid> area;

  SceneToMap to_map(std::span<const Tile> tiles) const {
    return {scene, tiles, area ? &*area : nullptr, [this] { return job.image.read_info(); }};
  }
};

ImageMapper::ImageMapper(Engine& engine, const Model& model, const std::vector<MapJob>& jobs,
                         const MapSettings& settings, BatchLog& log)
    : model_(model), jobs_(jobs), settings_(settings), log_(log), predictor_(engine, model, settings.averaging) {
  if (!settings.aoi.empty()) aoi_.emplace(settings.aoi);
  say_how_tiles_join(predictor_);
  if (is_follower()) progress_.hide();
}

void ImageMapper::show_place(int64_t number, int64_t images) {
  images_to_come_ = images - number;
  if (images > 1) progress_.set_detail(fmt::format("image {} of {}", number, images));
}

// Null unless the image is scored.
const LabelledScene* ImageMapper::labels_of(const MapJob& job) const {
  return settings_.scorer != nullptr ? settings_.scorer->labels_of(job.image.path) : nullptr;
}

// Files that are up to date are kept if that is asked for, or if a dead run of the same command wrote them. Scores need
// the pieces, so a scored image goes on from its tiles.
MapJob ImageMapper::files_to_make(const MapJob& job, const Stamps& stamps) const {
  const auto is_to_be_replaced = [&](const OutputFile& file) {
    return settings_.overwrite && is_file(file.path) && !imagery::is_sealed(file.path);
  };
  const bool keeps_files = settings_.skip_existing || (labels_of(job) == nullptr && log_.has_reached(job, stamps) &&
                                                       std::ranges::none_of(job.files, is_to_be_replaced));
  if (!keeps_files) return job;
  MapJob rest = stamps.rest_of(job);
  // A class map must still have its attribute table, from which its areas are taken.
  if (rest.find(Content::map) == nullptr && has_class_map(job, model_) && !stored_areas(job, model_))
    rest.files.insert(rest.files.begin(), job.files.front());
  return rest;
}

void ImageMapper::report_written(const MapJob& job) const {
  for (const OutputFile& file : job.files) {
    if (settings_.on_written) settings_.on_written(file.path);
  }
}

ImageOutcome ImageMapper::map(size_t index, const SceneShare& share) {
  const MapJob& job = jobs_[index];
  OpenImage image{job, {}, open_to_map(job.image, model_, cache_bytes_)};
  const Scene& scene = image.scene;
  const Stamps stamps(log_.batch(), scene, settings_);
  const MapJob wanted = files_to_make(job, stamps);
  if (wanted.files.empty()) {
    log::verbose(fmt::format("{}: up to date", job.image.path.string()));
    write_styles(job, model_, scene);
    if (!settings_.skip_existing) report_written(job);
    return {settings_.skip_existing ? ImageStatus::up_to_date : ImageStatus::mapped, stored_areas(job, model_)};
  }
  if (aoi_ && !image.area.emplace(aoi_->on(scene.info())).touches(whole(scene.size()))) {
    if (jobs_.size() > 1)
      log::note(fmt::format("{}: outside the area of interest, so it gets no map", scene.path().string()));
    if (!first_outside_) first_outside_ = scene.info();
    return {ImageStatus::outside_aoi};
  }
  if ((settings_.skip_existing || log_.continues_dead_run()) && !settings_.overwrite) {
    for (const OutputFile& file : wanted.files) check_unchanged(file.path);
  }

  const std::vector<Tile> tiles = tiles_to_map(image);
  const bool is_scored = labels_of(job) != nullptr;
  // The survey has looked at a scene that is scored, and the scores will show what comes of it.
  const std::optional<double> unfamiliar =
      is_scored ? labels_of(job)->unfamiliar_share : familiarity_.check(predictor_, image.to_map(tiles));
  const Detail detail = is_scored ? Detail::all_outputs : detail_for(job, model_);
  const bool needs_probabilities = detail != Detail::classes;
  const Engine& engine = predictor_.engine();
  imagery::ClassAreas areas;
  const MapWork work{.image = scene.path().filename().string(),
                     .map = job.map(),
                     .tiles = tiles,
                     .channels = predictor_.output_channels(),
                     .detail = detail,
                     .shards_key = stamps.of({.content = needs_probabilities ? Content::probabilities : Content::map}),
                     // Another device rounds differently.
                     .resume_key = fmt::format("{}{} {}", stamps.of_work(), engine.device_name(),
                                               static_cast<int>(engine.precision())),
                     .keeps_tiles = is_scored,  // The scores are written only at the batch's end.
                     .compute =
                         [&](std::span<const Tile> some, const PieceSink& sink) {
                           compute(image, some, {sink, needs_probabilities});
                         },
                     .write = [&](const MapSource& pieces) { areas = write(image, wanted, stamps, pieces); }};
  if (!share.make_map(index, work)) return {.status = ImageStatus::partial, .unfamiliar_share = unfamiliar};
  report_shares(scene, model_.classes, areas, aoi_.has_value(), unfamiliar);
  report_written(settings_.skip_existing ? wanted : job);
  return {.areas = has_class_map(job, model_) ? std::optional(areas) : std::nullopt, .unfamiliar_share = unfamiliar};
}

std::vector<Tile> ImageMapper::tiles_to_map(const OpenImage& image) {
  std::vector<Tile> tiles = plan_map(predictor_, image.scene, settings_.tile_size);
  const imagery::Size input = tiles[0].input.size();
  predictor_.check_memory(input);
  if (image.area) std::erase_if(tiles, [&](const Tile& tile) { return !image.area->touches(tile.piece); });
  log::verbose(fmt::format("{}: {} of {}, halo included (--tile-size)", image.scene.path().string(),
                           count_of(std::ssize(tiles), "tile"), describe(input)));
  ++images_planned_;
  return tiles;
}

void ImageMapper::compute(OpenImage& image, std::span<const Tile> tiles, const MapOutputs& outputs) {
  // The images to come have not been opened, and are taken to be like those so far.
  megapixels_ += megapixels_of(tiles);
  progress_.set_total(megapixels_ * (1 + static_cast<double>(images_to_come_) /
                                             static_cast<double>(std::max<int64_t>(images_planned_, 1))));
  const auto deliver = [&](const MapPiece& piece) {
    image.inputs.check_now_and_then();
    outputs.on_piece(piece);
  };
  try {
    map_scene(predictor_, image.to_map(tiles), {deliver, outputs.needs_probabilities, settings_.thresholds}, progress_);
  } catch (const Error&) {
    // If an input has changed, that is the likelier cause.
    image.inputs.check(imagery::Servers::not_asked);
    throw;
  }
}

imagery::ClassAreas ImageMapper::write(const OpenImage& image, const MapJob& wanted, const Stamps& stamps,
                                       const MapSource& pieces) {
  const LabelledScene* labels = labels_of(image.job);
  const auto produce = [&](const PieceWriter& writer) {
    if (labels != nullptr) settings_.scorer->start(*labels);
    pieces([&](const MapPiece& piece) {
      const bool is_scored = labels != nullptr && !piece.probabilities.empty();
      writer(piece, is_scored ? settings_.scorer->add(piece) : std::span<const int32_t>());
    });
    image.inputs.check();
  };
  imagery::ClassAreas areas = write_scene({wanted, image.scene, predictor_, settings_, stamps}, produce,
                                          [&](const auto& commit) { log_.commit(image.job, stamps, commit); });
  write_styles(image.job, model_, image.scene);
  if (labels != nullptr) settings_.scorer->finish(image.job.files);
  return areas;
}

void ImageMapper::help(const SceneOrder& order, const PieceSink& sink) {
  if (order.tiles.empty()) return;
  const MapJob& job = jobs_.at(order.scene);
  OpenImage image{job, {}, open_to_map(job.image, model_, cache_bytes_)};
  if (aoi_) image.area.emplace(aoi_->on(image.scene.info()));
  predictor_.check_memory(order.tiles[0].input.size());
  compute(image, order.tiles, {sink, order.needs_probabilities});
}

void ImageMapper::check_aoi_touches_any(bool has_others) const {
  const auto may_be_touched = [&](const MapJob& job) {
    try {
      const Scene scene = open_to_map(job.image, model_, cache_bytes_);
      return aoi_->on(scene.info()).touches(whole(scene.size()));
    } catch (const Error&) {
      return true;  // The shard that takes it reports its fault.
    }
  };
  if (!has_others || std::ranges::none_of(jobs_, may_be_touched)) aoi_->fail_to_touch(first_outside_.value());
}

}  // namespace delta::ml
