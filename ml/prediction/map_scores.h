// Scores maps against labels while they are made: over all images, and within the polygons of their region files.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "imagery/vectors/regions.h"
#include "ml/prediction/scoring.h"

namespace delta::ml {

// Figures besides those of the confusion matrix, pooled over the pieces that it is given.
struct MetricTally {
  std::function<void(const ScoredPiece&)> add;
  std::function<std::map<std::string, double>()> figures;
};

struct MapScoreSettings {
  std::vector<std::string> regions;
  std::filesystem::path region_folder;        // where region files are looked for first
  std::function<MetricTally()> make_metrics;  // optional
};

class MapScores {
 public:
  // Keeps a reference to `dataset`. Reads every region file once, to refuse a bad one before the work.
  MapScores(const Dataset& dataset, const Model& model, MapScoreSettings settings);

  // Null for an image without labels.
  const LabelledScene* labels_of(const std::filesystem::path& image) const;

  void start_image(const LabelledScene& scene);
  void add(const imagery::Window& window, const ScoredPiece& piece, std::span<const int32_t> predicted);
  // Gives the matrix of that image alone.
  ConfusionMatrix finish_image();

  const ConfusionMatrix& overall() const { return overall_.confusion; }
  // In NASA DELTA's layout: the unnamed polygons, the regions, and last the whole set.
  std::string results() const;

 private:
  struct Area {
    std::string heading;
    std::vector<imagery::RegionShape> shapes;  // in the current image
    ConfusionMatrix confusion;
    MetricTally metrics;
  };

  Area new_area(std::string heading) const;
  std::filesystem::path region_file_of(const LabelledScene& scene) const;
  void add_within(Area& area, const imagery::Window& window, ScoredPiece piece, std::span<const int32_t> predicted);
  std::string describe(const Area& area) const;

  const Dataset& dataset_;
  ConfusionMatrix blank_;
  MapScoreSettings settings_;
  std::map<std::filesystem::path, const LabelledScene*> by_image_;
  Area overall_;
  std::vector<Area> regions_;
  std::string finished_polygons_;

  const LabelledScene* scene_ = nullptr;
  ConfusionMatrix of_image_;
  std::vector<Area> polygons_;
  std::vector<uint8_t> inside_;
  std::vector<int32_t> labels_inside_;
};

}  // namespace delta::ml
