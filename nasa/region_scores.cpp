#include "nasa/region_scores.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/maps/seal.h"
#include "imagery/vectors/field_values.h"
#include "imagery/vectors/regions.h"
#include "ml/metrics/confusion_picture.h"
#include "ml/training/validation.h"
#include "nasa/nasa_options.h"

namespace delta::ml::nasa {
namespace {

using imagery::RegionShape;

// A relative path is tried from the config's folder, and then from the working directory, as in NASA DELTA.
std::filesystem::path region_folder(const config::Config& config) {
  const std::filesystem::path from_config = config.find(option::kRegionFolder).value_or("");
  std::error_code unreachable;
  if (from_config.empty() || exists(from_config, unreachable)) return from_config;
  return config.value(option::kRegionFolder).text();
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

struct ScoredArea {
  std::string heading;
  ConfusionMatrix confusion;
  MetricTally metrics;
  std::vector<RegionShape> shapes;  // in the current image

  void add(const MapPiece& piece, std::span<const int32_t> labels) {
    confusion.add(labels, piece.classes);
    const int64_t channels = std::ssize(piece.probabilities) / piece.window.area();
    if (metrics.add) metrics.add({piece.window.size(), channels, piece.probabilities, labels});
  }
};

class RegionScorer final : public MapScorer {
 public:
  RegionScorer(const config::Config& config, const DatasetSettings& data, const Model& model)
      : model_(model),
        names_(config.find(option::kRegions).value_or(std::vector<std::string>())),
        folder_(region_folder(config)) {
    if (const auto metrics = config.find(option::kClassifyMetrics)) make_metrics_ = metric_tallies(*metrics, model);
    dataset_ = survey_scoring_data(data, model.inputs, model.classes, "scored");
    if (!folder_.empty() && !is_folder(folder_)) {
      throw missing_file(folder_, "folder",
                         "correct classify.wkt_dir, or remove it to look for region files beside the images");
    }
    overall_ = new_area("Overall");
    std::set<std::string> found;
    for (const LabelledScene& scene : dataset_.scenes) {
      by_image_[scene.image->path()] = &scene;
      const auto [file, shapes] = regions_of(scene);
      if (!file.empty() && shapes.empty())
        log::warning(fmt::format("the region file '{}' has no polygons", file.string()));
      for (const RegionShape& shape : shapes) found.insert(shape.names.begin(), shape.names.end());
    }
    for (const std::string& name : names_) {
      regions_.push_back(new_area("Region " + name));
      if (is_among(name, found, names_)) continue;
      log::warning(fmt::format("no polygon belongs to the region '{}' of classify.regions", name),
                   found.empty() ? "put <image>.wkt.csv beside each image, or in classify.wkt_dir"
                                 : suggest_name(name, {found.begin(), found.end()}));
    }
  }

  const LabelledScene* labels_of(const std::filesystem::path& image) const override {
    return by_image_.contains(image) ? by_image_.at(image) : nullptr;
  }

  void start(const LabelledScene& scene) override {
    scene_ = &scene;
    of_image_ = confusion_for(model_);
    for (ScoredArea& region : regions_) region.shapes.clear();
    for (const RegionShape& shape : regions_of(scene).second) {
      if (shape.names.empty()) {
        polygons_.push_back(
            new_area(fmt::format("Image {}, polygon on line {}", scene.image->path().string(), shape.line)));
        polygons_.back().shapes = {shape};
      }
      for (size_t index = 0; index < regions_.size(); ++index) {
        if (is_among(names_[index], shape.names, names_)) regions_[index].shapes.push_back(shape);
      }
    }
  }

  std::span<const int32_t> add(const MapPiece& piece) override {
    scene_->read_truth(piece.window, truth_);
    drop_classes_without_target(model_.output, truth_);
    for (size_t pixel = 0; pixel < truth_.size(); ++pixel) {
      if (piece.classes[pixel] == imagery::kNoClass) truth_[pixel] = imagery::kNoClass;
    }
    of_image_.add(truth_, piece.classes);
    overall_.add(piece, truth_);
    for (std::vector<ScoredArea>* areas : {&regions_, &polygons_}) {
      for (ScoredArea& area : *areas) {
        if (!mark_inside(area.shapes, scene_->image->info().georeference, piece.window, inside_)) continue;
        truth_inside_.resize(inside_.size());
        for (size_t pixel = 0; pixel < inside_.size(); ++pixel)
          truth_inside_[pixel] = inside_[pixel] != 0 ? truth_[pixel] : imagery::kNoClass;
        area.add(piece, truth_inside_);
      }
    }
    return truth_;
  }

  void finish(std::span<const OutputFile> files) override {
    for (const ScoredArea& polygon : std::exchange(polygons_, {})) finished_polygons_ += describe(polygon);
    for (const OutputFile& file : files) {
      if (file.content != Content::confusion) continue;
      imagery::write_sealed_file(file.path,
                                 confusion_pdf(of_image_, model_.classes, scene_->image->path().filename().string()));
    }
  }

  ConfusionMatrix overall() const override { return overall_.confusion; }

  std::string report() const override {
    std::string text = finished_polygons_;
    for (const ScoredArea& region : regions_) text += describe(region);
    return text + describe(overall_);
  }

 private:
  // Its region file, if it has one, and the shapes in that.
  std::pair<std::filesystem::path, std::vector<RegionShape>> regions_of(const LabelledScene& scene) const {
    const std::filesystem::path file = imagery::find_region_file(scene.image->path(), folder_);
    if (file.empty()) return {};
    return {file, imagery::read_regions(file, scene.image->info().georeference.crs)};
  }

  ScoredArea new_area(std::string heading) const {
    return {std::move(heading), confusion_for(model_), make_metrics_ ? make_metrics_() : MetricTally()};
  }

  std::string describe(const ScoredArea& area) const {
    std::string text = printable(area.heading) + ":\n";
    if (compute_scores(area.confusion).pixels == 0) return text + "No labelled pixels.\n\n";
    text += percentage_table(area.confusion, dataset_.classes);
    if (area.metrics.figures) {
      for (const auto& [name, figure] : area.metrics.figures())
        text += fmt::format("{:<20}: {:.4f}\n", printable(name), figure);
    }
    return text + "\n";
  }

  const Model& model_;
  std::vector<std::string> names_;  // of the regions
  std::filesystem::path folder_;    // where region files are looked for first
  std::function<MetricTally()> make_metrics_;
  Dataset dataset_;
  std::map<std::filesystem::path, const LabelledScene*> by_image_;
  ScoredArea overall_;
  std::vector<ScoredArea> regions_;
  std::string finished_polygons_;

  const LabelledScene* scene_ = nullptr;
  ConfusionMatrix of_image_;
  std::vector<ScoredArea> polygons_;
  std::vector<int32_t> truth_;
  std::vector<uint8_t> inside_;
  std::vector<int32_t> truth_inside_;
};

}  // namespace

std::unique_ptr<MapScorer> make_region_scorer(const config::Config& config, const DatasetSettings& data,
                                              const Model& model) {
  return std::make_unique<RegionScorer>(config, data, model);
}

}  // namespace delta::ml::nasa
