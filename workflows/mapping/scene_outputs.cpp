#include "workflows/mapping/scene_outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/wording.h"
#include "imagery/maps/seal.h"
#include "imagery/search/stamp.h"

namespace delta::ml {
namespace {

template <class Action>
void on_disk(Action action) {
  try {
    action();
  } catch (const imagery::UnwritablePolygon&) {
    throw;
  } catch (const NameTaken&) {
    throw;
  } catch (const Error& error) {
    throw WriteFailure(error);
  }
}

}  // namespace

SceneOutputs::SceneOutputs(const ClassifyJob& job, const Model& model, int64_t channels, const imagery::Scene& scene,
                           const ClassifySettings& settings, const Stamps& stamps)
    : job_(job),
      model_(model),
      scene_(scene),
      settings_(settings),
      stamps_(stamps),
      ground_(grid_of(scene.info())),
      areas_(ground_.none_for(std::max<size_t>(model.classes.size(), 1))) {
  check_units();
  if (settings.min_area || !job.polygons.empty()) grid_.emplace(scene.size(), job.outputs().front().first);
  if (!job.quicklook.empty()) quicklook_.emplace(grid_of(scene.info()));
  on_disk([&] {
    for (const OutputRaster& raster : job.rasters) {
      rasters_.emplace_back(raster, model, channels, scene, stamps.of_raster(raster.encoding));
    }
    if (job.polygons.empty()) return;
    polygons_.emplace(job.polygons, imagery::PolygonLayer{.grid = grid_of(scene.info()),
                                                          .classes = model.classes,
                                                          .has_areas = ground_.are_known(),
                                                          .has_confidence = has_confidence(model),
                                                          .stamp = stamps.of_polygons()});
  });
}

void SceneOutputs::check_units() {
  const double pixel_area = ground_.of_middle_pixel();
  const auto check = [&](const std::optional<imagery::Measure>& measure, const char* flag) {
    if (!measure || measure->in_pixels || pixel_area > 0) return;
    throw Error(fmt::format("{} is given on the ground, but '{}' does not say how large its pixels are there", flag,
                            scene_.path().string()),
                fmt::format("give it in pixels, as in {} 4px, or georeference the image", flag));
  };
  check(settings_.min_area, "--min-area");
  check(settings_.simplify, "--simplify");
  if (!settings_.min_area) return;
  const double pixels = settings_.min_area->amount / (settings_.min_area->in_pixels ? 1 : pixel_area);
  if (pixels <= imagery::kMostPixelsInUnit) return;
  throw Error(fmt::format("--min-area is {:.0f} pixels of '{}', and can be at most {}", pixels, scene_.path().string(),
                          format_count(imagery::kMostPixelsInUnit)),
              "give a smaller one, or check its unit");
}

Detail detail_for(const ClassifyJob& job, const Model& model) {
  const auto count = [&](Encoding encoding) {
    return std::ranges::count(job.rasters, encoding, &OutputRaster::encoding);
  };
  if (model.classes.empty() || count(Encoding::map) + count(Encoding::confidence) < std::ssize(job.rasters))
    return Detail::all_outputs;
  if (job.polygons.empty() && count(Encoding::confidence) == 0) return Detail::classes;
  return model.output.scores_classes() ? Detail::winning_probability : Detail::all_outputs;
}

void SceneOutputs::write(const MapPiece& piece, std::span<const int32_t> truth) {
  if (polygons_ && has_confidence(model_)) find_confidences(model_, piece, confidences_);
  on_disk([&] {
    for (EncodedRaster& raster : rasters_) {
      if (!raster.is_class_map()) raster.write(piece, truth);
    }
    if (grid_) grid_->write(piece.window, piece.classes, confidences_);
    if (!settings_.min_area) take_final_classes(piece);
  });
}

void SceneOutputs::take_final_classes(const MapPiece& piece) {
  for (EncodedRaster& raster : rasters_) {
    if (raster.is_class_map()) raster.write(piece, {});
  }
  ground_.add(piece.window, piece.classes, areas_);
  if (quicklook_) quicklook_->add(piece.window, piece.classes);
}

void SceneOutputs::remove_small_patches() {
  sieve(grid_.value(), ground_, settings_.min_area.value());
  MapPiece piece;
  for (const imagery::Window& block : grid_->occupied_blocks()) {
    piece.window = block;
    grid_->read(block, piece.classes);
    take_final_classes(piece);
  }
}

void SceneOutputs::write_polygons() {
  const imagery::Measure tolerance = settings_.simplify.value_or(imagery::Measure{0, true});
  outline_patches(grid_.value(), ground_,
                  {.tolerance = tolerance.amount / (tolerance.in_pixels ? 1 : std::sqrt(ground_.of_middle_pixel())),
                   .most_corners = imagery::PolygonWriter::most_corners()},
                  [&](const imagery::Patch& patch) { polygons_->write(patch); });
  polygons_->finish();
}

imagery::ClassAreas SceneOutputs::finish() {
  on_disk([&] {
    if (settings_.min_area) remove_small_patches();
    if (polygons_) write_polygons();
    grid_.reset();
    if (quicklook_) {
      picture_.emplace(job_.quicklook)
          .append(encode_png(quicklook_->draw(model_.classes, areas_), imagery::stamp_comment(stamps_.of_quicklook())));
      imagery::seal(*picture_);
    }
    for (EncodedRaster& raster : rasters_) raster.finish(areas_);
  });
  return areas_;
}

void SceneOutputs::commit() {
  on_disk([&] {
    std::vector<std::function<void()>> commits;
    for (EncodedRaster& raster : rasters_) commits.emplace_back([&] { raster.commit(); });
    if (polygons_) commits.emplace_back([&] { polygons_->commit(); });
    if (picture_) commits.emplace_back([&] { picture_->commit(); });
    commit_each(commits);
  });
}

}  // namespace delta::ml
