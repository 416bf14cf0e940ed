#include "ml/prediction/map_scores.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/scenes/scene.h"
#include "imagery/vectors/field_values.h"
#include "ml/metrics/score_report.h"

namespace delta::ml {
namespace {

using imagery::RegionShape;

std::vector<RegionShape> shapes_in(const std::filesystem::path& file, const LabelledScene& scene) {
  return file.empty() ? std::vector<RegionShape>() : imagery::read_regions(file, scene.image->info().georeference.crs);
}

std::u32string plain_name(const std::string& name) { return imagery::folded_name(trimmed(name, " .")); }

// In any case and spacing, and with or without a full stop, unless that is how two of the `regions` differ.
bool is_among(const std::string& region, const auto& names, const std::vector<std::string>& regions) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return name == region || (plain_name(name) == plain_name(region) && std::ranges::count(regions, name) == 0);
  });
}

}  // namespace

MapScores::MapScores(const Dataset& dataset, const Model& model, MapScoreSettings settings)
    : dataset_(dataset), blank_(confusion_for(model)), settings_(std::move(settings)), overall_(new_area("Overall")) {
  if (!settings_.region_folder.empty() && !is_folder(settings_.region_folder)) {
    throw Error(missing_file(settings_.region_folder, "folder").what(),
                "correct classify.wkt_dir, or remove it to look for region files beside the images");
  }
  std::set<std::string> names;
  for (const LabelledScene& scene : dataset.scenes) {
    by_image_[scene.image->path()] = &scene;
    const std::filesystem::path file = region_file_of(scene);
    const std::vector<RegionShape> shapes = shapes_in(file, scene);
    if (!file.empty() && shapes.empty())
      log::warning(fmt::format("the region file '{}' has no polygons", file.string()));
    for (const RegionShape& shape : shapes) names.insert(shape.names.begin(), shape.names.end());
  }
  for (const std::string& name : settings_.regions) {
    regions_.push_back(new_area("Region " + name));
    if (is_among(name, names, settings_.regions)) continue;
    log::warning(fmt::format("no polygon belongs to the region '{}' of classify.regions", name),
                 names.empty() ? "put <image>.wkt.csv beside each image, or in classify.wkt_dir"
                               : suggest_name(name, {names.begin(), names.end()}));
  }
}

MapScores::Area MapScores::new_area(std::string heading) const {
  return {.heading = std::move(heading),
          .confusion = blank_,
          .metrics = settings_.make_metrics ? settings_.make_metrics() : MetricTally()};
}

std::filesystem::path MapScores::region_file_of(const LabelledScene& scene) const {
  return imagery::find_region_file(scene.image->path(), settings_.region_folder);
}

const LabelledScene* MapScores::labels_of(const std::filesystem::path& image) const {
  const auto found = by_image_.find(image);
  return found == by_image_.end() ? nullptr : found->second;
}

void MapScores::start_image(const LabelledScene& scene) {
  scene_ = &scene;
  of_image_ = blank_;
  for (Area& region : regions_) region.shapes.clear();
  for (const RegionShape& shape : shapes_in(region_file_of(scene), scene)) {
    if (shape.names.empty()) {
      polygons_.push_back(
          new_area(fmt::format("Image {}, polygon on line {}", scene.image->path().string(), shape.line)));
      polygons_.back().shapes = {shape};
    }
    for (size_t index = 0; index < regions_.size(); ++index) {
      if (is_among(settings_.regions[index], shape.names, settings_.regions)) regions_[index].shapes.push_back(shape);
    }
  }
}

void MapScores::add_within(Area& area, const imagery::Window& window, ScoredPiece piece,
                           std::span<const int32_t> predicted) {
  if (!mark_inside(area.shapes, scene_->image->info().georeference, window, inside_)) return;
  labels_inside_.resize(inside_.size());
  for (size_t pixel = 0; pixel < inside_.size(); ++pixel) {
    labels_inside_[pixel] = inside_[pixel] != 0 ? piece.labels[pixel] : imagery::kNoClass;
  }
  piece.labels = labels_inside_;
  area.confusion.add(piece.labels, predicted);
  if (area.metrics.add) area.metrics.add(piece);
}

void MapScores::add(const imagery::Window& window, const ScoredPiece& piece, std::span<const int32_t> predicted) {
  of_image_.add(piece.labels, predicted);
  overall_.confusion.add(piece.labels, predicted);
  if (overall_.metrics.add) overall_.metrics.add(piece);
  for (Area& region : regions_) add_within(region, window, piece, predicted);
  for (Area& polygon : polygons_) add_within(polygon, window, piece, predicted);
}

ConfusionMatrix MapScores::finish_image() {
  for (const Area& polygon : polygons_) finished_polygons_ += describe(polygon);
  polygons_.clear();
  return of_image_;
}

std::string MapScores::describe(const Area& area) const {
  std::string text = printable(area.heading) + ":\n";
  if (compute_scores(area.confusion).pixels == 0) return text + "No labelled pixels.\n\n";
  text += percentage_table(area.confusion, dataset_.classes);
  if (area.metrics.figures) {
    for (const auto& [name, figure] : area.metrics.figures())
      text += fmt::format("{:<20}: {:.4f}\n", printable(name), figure);
  }
  return text + "\n";
}

std::string MapScores::results() const {
  std::string text = finished_polygons_;
  for (const Area& region : regions_) text += describe(region);
  return text + describe(overall_);
}

}  // namespace delta::ml
