// NASA DELTA's scores of maps: over all images, and within the polygons of their region files.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "imagery/vectors/regions.h"
#include "ml/prediction/map_files.h"
#include "ml/survey/survey.h"
#include "ml/training/validation.h"

namespace delta::ml::nasa {

class RegionScores : public MapScorer {
 public:
  // Keeps a reference to the model. Surveys the labels and reads every region file, to refuse a bad one early.
  RegionScores(const config::Config& config, const DatasetSettings& data, const Model& model);

  bool has_labels(const std::filesystem::path& image) const override { return by_image_.contains(image); }
  void start(const std::filesystem::path& image) override;
  void add(const MapPiece& piece) override;
  void finish(std::span<const OutputFile> files) override;

  const Dataset& dataset() const { return dataset_; }
  // Of the piece that was added last.
  const std::vector<int32_t>& truth() const { return truth_; }
  const ConfusionMatrix& overall() const { return overall_.confusion; }
  // The text of the results file: the unnamed polygons, the regions, and last the whole set.
  std::string results() const;

 private:
  struct Area {
    std::string heading;
    ConfusionMatrix confusion;
    MetricTally metrics;
    std::vector<imagery::RegionShape> shapes;  // in the current image
  };

  Area new_area(std::string heading) const;
  void add_to(Area& area, const MapPiece& piece, std::span<const int32_t> labels);
  std::string describe(const Area& area) const;

  const Model& model_;
  std::vector<std::string> region_names_;
  std::filesystem::path region_folder_;  // where region files are looked for first
  std::function<MetricTally()> make_metrics_;
  Dataset dataset_;
  std::map<std::filesystem::path, const LabelledScene*> by_image_;
  Area overall_;
  std::vector<Area> regions_;
  std::string finished_polygons_;

  const LabelledScene* scene_ = nullptr;
  ConfusionMatrix of_image_;
  std::vector<Area> polygons_;
  std::vector<int32_t> truth_;
  std::vector<uint8_t> inside_;
  std::vector<int32_t> truth_inside_;
};

}  // namespace delta::ml::nasa
