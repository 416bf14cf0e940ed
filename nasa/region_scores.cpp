#include "nasa/region_scores.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/maps/seal.h"
#include "imagery/vectors/field_values.h"
#include "ml/metrics/confusion_picture.h"
#include "nasa/nasa_options.h"

namespace delta::ml::nasa {
namespace {

using imagery::RegionShape;

// NASA DELTA looks from the working directory, and delta from the config's folder.
std::filesystem::path region_folder(const config::Config& config) {
  const std::filesystem::path from_config = config.find(option::kRegionFolder).value_or("");
  std::error_code unreachable;
  if (from_config.empty() || exists(from_config, unreachable)) return from_config;
  return config.value(option::kRegionFolder).text();
}

std::vector<RegionShape> shapes_in(const std::filesystem::path& file, const LabelledScene& scene) {
  return file.empty() ? std::vector<RegionShape>() : imagery::read_regions(file, scene.image->info().georeference.crs);
}

// Precision, recall and frequency of each class, then the accuracy, as in the results file.
std::string percentage_table(const ConfusionMatrix& confusion, const imagery::ClassTable& classes) {
  const Scores scores = compute_scores(confusion);
  std::string table;
  for (size_t index = 0; index < classes.size(); ++index) {
    const ClassScores& own = scores.classes[index];
    table +=
        fmt::format("{:<20}--- Precision: {:6.2f}%    Recall: {:6.2f}%        Frequency: {:6.2f}%\n",
                    printable(classes[index].name), 100 * own.precision.value_or(0), 100 * own.recall.value_or(0),
                    100 * static_cast<double>(own.pixels) / static_cast<double>(std::max<int64_t>(scores.pixels, 1)));
  }
  return table + fmt::format("{:6.2f}% Accuracy\n", 100 * scores.accuracy.value_or(0));
}

std::u32string plain_name(const std::string& name) { return imagery::folded_name(trimmed(name, " .")); }

// In any case and spacing, and with or without a full stop, unless that is how two of the `regions` differ.
bool is_among(const std::string& region, const auto& names, const std::vector<std::string>& regions) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return name == region || (plain_name(name) == plain_name(region) && std::ranges::count(regions, name) == 0);
  });
}

}  // namespace

RegionScores::RegionScores(const config::Config& config, const DatasetSettings& data, const Model& model)
    : model_(model),
      region_names_(config.find(option::kRegions).value_or(std::vector<std::string>())),
      region_folder_(region_folder(config)) {
  if (const auto metrics = config.find(option::kClassifyMetrics)) make_metrics_ = metric_tallies(*metrics, model);
  dataset_ = survey_scoring_data(data, model.inputs, model.classes, "scored");
  if (!region_folder_.empty() && !is_folder(region_folder_)) {
    const Error missing = missing_file(region_folder_, "folder");
    throw Error(
        missing.what(),
        missing.hint() + " [classify.wkt_dir]; without that key, region files are looked for beside the images");
  }
  overall_ = new_area("Overall");
  std::set<std::string> names;
  for (const LabelledScene& scene : dataset_.scenes) {
    by_image_[scene.image->path()] = &scene;
    const std::filesystem::path file = imagery::find_region_file(scene.image->path(), region_folder_);
    const std::vector<RegionShape> shapes = shapes_in(file, scene);
    if (!file.empty() && shapes.empty())
      log::warning(fmt::format("the region file '{}' has no polygons", file.string()));
    for (const RegionShape& shape : shapes) names.insert(shape.names.begin(), shape.names.end());
  }
  for (const std::string& name : region_names_) {
    regions_.push_back(new_area("Region " + name));
    if (is_among(name, names, region_names_)) continue;
    log::warning(fmt::format("no polygon belongs to the region '{}' of classify.regions", name),
                 names.empty() ? "put <image>.wkt.csv beside each image, or in classify.wkt_dir"
                               : suggest_name(name, {names.begin(), names.end()}));
  }
}

RegionScores::Area RegionScores::new_area(std::string heading) const {
  return {std::move(heading), confusion_for(model_), make_metrics_ ? make_metrics_() : MetricTally()};
}

void RegionScores::start(const std::filesystem::path& image) {
  scene_ = by_image_.at(image);
  of_image_ = confusion_for(model_);
  for (Area& region : regions_) region.shapes.clear();
  for (const RegionShape& shape : shapes_in(imagery::find_region_file(image, region_folder_), *scene_)) {
    if (shape.names.empty()) {
      polygons_.push_back(new_area(fmt::format("Image {}, polygon on line {}", image.string(), shape.line)));
      polygons_.back().shapes = {shape};
    }
    for (size_t index = 0; index < regions_.size(); ++index) {
      if (is_among(region_names_[index], shape.names, region_names_)) regions_[index].shapes.push_back(shape);
    }
  }
}

void RegionScores::add_to(Area& area, const MapPiece& piece, std::span<const int32_t> labels) {
  area.confusion.add(labels, piece.classes);
  const int64_t channels = std::ssize(piece.probabilities) / piece.window.area();
  if (area.metrics.add) area.metrics.add({piece.window.size(), channels, piece.probabilities, labels});
}

void RegionScores::add(const MapPiece& piece) {
  scene_->read_truth(piece.window, truth_);
  drop_classes_without_target(model_.output, truth_);
  for (size_t pixel = 0; pixel < truth_.size(); ++pixel) {
    if (piece.classes[pixel] == imagery::kNoClass) truth_[pixel] = imagery::kNoClass;
  }
  of_image_.add(truth_, piece.classes);
  add_to(overall_, piece, truth_);
  for (std::vector<Area>* areas : {&regions_, &polygons_}) {
    for (Area& area : *areas) {
      if (!mark_inside(area.shapes, scene_->image->info().georeference, piece.window, inside_)) continue;
      truth_inside_.resize(inside_.size());
      for (size_t pixel = 0; pixel < inside_.size(); ++pixel)
        truth_inside_[pixel] = inside_[pixel] != 0 ? truth_[pixel] : imagery::kNoClass;
      add_to(area, piece, truth_inside_);
    }
  }
}

void RegionScores::finish(std::span<const OutputFile> files) {
  for (const Area& polygon : std::exchange(polygons_, {})) finished_polygons_ += describe(polygon);
  for (const OutputFile& file : files) {
    if (file.content != Content::confusion) continue;
    imagery::write_sealed_file(file.path,
                               confusion_pdf(of_image_, model_.classes, scene_->image->path().filename().string()));
  }
}

std::string RegionScores::describe(const Area& area) const {
  std::string text = printable(area.heading) + ":\n";
  if (compute_scores(area.confusion).pixels == 0) return text + "No labelled pixels.\n\n";
  text += percentage_table(area.confusion, dataset_.classes);
  if (area.metrics.figures) {
    for (const auto& [name, figure] : area.metrics.figures())
      text += fmt::format("{:<20}: {:.4f}\n", printable(name), figure);
  }
  return text + "\n";
}

std::string RegionScores::results() const {
  std::string text = finished_polygons_;
  for (const Area& region : regions_) text += describe(region);
  return text + describe(overall_);
}

}  // namespace delta::ml::nasa
